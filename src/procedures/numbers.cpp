// Numbers to and from decimal text, correctly rounded.
#include "procedures/bytes.h"

namespace ingot::procedures {
namespace {

// Large enough for any float64 with 60 decimals.
class Natural {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing the words would call memset.
  explicit Natural(uint64_t value) {
    for (; value > 0; value >>= 32) words_[size_++] = static_cast<uint32_t>(value);
  }

  bool is_zero() const { return size_ == 0; }
  bool is_odd() const { return size_ > 0 && words_[0] % 2 == 1; }
  int bits() const { return size_ == 0 ? 0 : 32 * size_ - __builtin_clz(words_[size_ - 1]); }
  uint64_t low_bits() const {
    return (size_ > 1 ? uint64_t{words_[1]} << 32 : 0) | (size_ > 0 ? words_[0] : 0);
  }

  void multiply_add(uint32_t factor, uint64_t carry) {
    for (int i = 0; i < size_; ++i, carry >>= 32)
      words_[i] = static_cast<uint32_t>(carry += uint64_t{words_[i]} * factor);
    if (carry > 0 && size_ < kWords) words_[size_++] = static_cast<uint32_t>(carry);
  }

  // Returns the remainder.
  uint32_t divide(uint32_t divisor) {
    uint64_t rest = 0;
    for (int i = size_; i-- > 0; rest %= divisor) {
      rest = rest << 32 | words_[i];
      words_[i] = static_cast<uint32_t>(rest / divisor);
    }
    while (size_ > 0 && words_[size_ - 1] == 0) --size_;
    return static_cast<uint32_t>(rest);
  }

  // By base to the power, rounding down.
  void scale(uint32_t base, int power) {
    for (int left = power < 0 ? -power : power; left > 0;) {
      uint32_t factor = 1;
      for (; left > 0 && factor <= UINT32_MAX / base; --left) factor *= base;
      if (power > 0) multiply_add(factor, 0);
      if (power < 0) is_inexact_ |= divide(factor) != 0;
    }
  }

  // Divides by 2 to the power, to the nearest and of two the even one, minding what scale() has dropped.
  void round_off(int bits) {
    if (bits <= 0) return scale(2, -bits);
    scale(2, 1 - bits);
    if (divide(2) == 1 && (is_inexact_ || is_odd())) multiply_add(1, 1);
  }

 private:
  static constexpr int kWords = 56;
  uint32_t words_[kWords];
  int size_ = 0;
  bool is_inexact_ = false;
};

// As printf pads: zeros go after the sign of a finite number.
void write_line(Bytes text, const Array* arrays, int64_t number) {
  const uint64_t pitch = arrays[2].size / arrays[0].size;
  const uint64_t width = lesser(arrays[1].as<uint64_t>()[1], pitch - 2);
  uint8_t* line = arrays[2].as<uint8_t>() + number * pitch;
  const uint8_t fill = text.data[text.size - 1] <= '9' ? arrays[1].as<uint64_t>()[2] : ' ';
  uint64_t length = 0;
  if (fill == '0' && text.take_if('-')) line[2 + length++] = '-';
  while (length + text.size < width) line[2 + length++] = fill;
  length += text.copy_to(line + 2 + length, pitch - 2 - length);
  line[0] = static_cast<uint8_t>(length);
  line[1] = static_cast<uint8_t>(length >> 8);
}

Bytes decimal_before(uint8_t* end, uint64_t bits, int decimals) {
  const uint64_t fraction = bits & ((uint64_t{1} << 52) - 1);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff);
  uint8_t* start = end;
  if (exponent == 0x7ff) {
    for (int i = 3; i-- > 0;) *--start = fraction == 0 ? "inf"[i] : "nan"[i];
  } else {
    Natural number(exponent == 0 ? fraction * 2 : fraction | uint64_t{1} << 52);
    number.scale(10, decimals);
    number.round_off(1075 - exponent);
    for (int place = 0; place <= decimals || !number.is_zero(); ++place) {
      if (place == decimals && place > 0) *--start = '.';
      *--start = '0' + number.divide(10);
    }
  }
  if (bits >> 63 != 0) *--start = '-';
  return {start, static_cast<uint64_t>(end - start)};
}

struct Parsed {
  uint64_t bits = 0, is_valid = 0;
};

bool take_digit(Bytes& text, uint32_t base, uint32_t& digit) {
  if (text.size == 0) return false;
  const uint32_t letter = *text.data | 0x20;
  digit = *text.data <= '9' ? *text.data - '0' : letter >= 'a' ? letter - 'a' + 10 : base;
  return digit < base && (text.take(1), true);
}

// Returns whether it was a minus.
bool take_sign(Bytes& text) { return !text.take_if('+') && text.take_if('-'); }

bool take_word(Bytes& text, const char* word, uint64_t size) {
  for (uint64_t i = 0; i < size; ++i) {
    if (i >= text.size || (text.data[i] | 0x20) != (word[i] | 0x20)) return false;
  }
  return text.take(size), true;
}

Parsed read_integer(Bytes text, uint64_t least, uint64_t greatest) {
  const bool is_negative = take_sign(text);
  const uint64_t limit = is_negative ? -least : greatest;
  if (text.size == 0 || limit == 0) return {};
  uint64_t value = 0;
  for (uint32_t digit = 0; take_digit(text, 10, digit); value = value * 10 + digit) {
    if (value > (limit - digit) / 10) return {};
  }
  return {is_negative ? -value : value, text.size == 0};
}

struct FloatFormat {
  int fraction_bits, exponent_bits;

  uint64_t infinity() const { return ((uint64_t{1} << exponent_bits) - 1) << fraction_bits; }

  uint64_t nearest(Natural& digits, int power_of_ten) const {
    constexpr int kBeyondRange = 360;
    if (digits.is_zero() || power_of_ten < -kBeyondRange) return 0;
    if (power_of_ten > kBeyondRange) return infinity();
    const int raised = 64 + (power_of_ten < 0 ? -power_of_ten * 10 / 3 : 0);
    digits.scale(2, raised);
    digits.scale(10, power_of_ten);
    const int least_exponent = 2 - (1 << (exponent_bits - 1));
    const int own = digits.bits() - 1 - raised;
    const int exponent = own > least_exponent ? own : least_exponent;
    if (exponent > 1 - least_exponent) return infinity();
    digits.round_off(exponent + raised - fraction_bits);
    return digits.low_bits() + (static_cast<uint64_t>(exponent - least_exponent) << fraction_bits);
  }
};

Parsed read_magnitude(Bytes text, const FloatFormat& format) {
  if (take_word(text, "infinity", 8) || take_word(text, "inf", 3)) return {format.infinity(), text.size == 0};
  if (take_word(text, "nan", 3))
    return {format.infinity() | uint64_t{1} << (format.fraction_bits - 1), text.size == 0};
  const uint32_t base = take_word(text, "0x", 2) ? 16 : 10;
  Natural digits(0);
  uint32_t digit = 0;
  int count = 0;
  int power = 0;
  for (; take_digit(text, base, digit); ++count) digits.multiply_add(base, digit);
  if (base == 10 && text.take_if('.')) {
    for (; take_digit(text, 10, digit); ++count, --power) digits.multiply_add(10, digit);
  }
  if (base == 10 && take_word(text, "e", 1)) {
    const int sign = take_sign(text) ? -1 : 1;
    if (text.size == 0) return {};
    uint64_t exponent = 0;
    while (take_digit(text, 10, digit)) exponent = lesser(exponent * 10 + digit, 9999);
    power += sign * static_cast<int>(exponent);
  }
  return {format.nearest(digits, power), count > 0 && text.size == 0};
}

}  // namespace

void ingot_write_integers(const Array* arrays) {
  for (int64_t i = 0; i < arrays[0].size; ++i) {
    uint8_t text[24];
    const uint64_t bits = arrays[0].as<uint64_t>()[i];
    const bool is_negative = bits >> 63 != 0 && arrays[1].as<int64_t>()[0] == 0;
    write_line(digits_before(text + sizeof text, is_negative ? -bits : bits, is_negative), arrays, i);
  }
}

void ingot_write_decimals(const Array* arrays) {
  constexpr int kMostDecimals = 60;
  const auto decimals = static_cast<int>(lesser(arrays[1].as<uint64_t>()[0], kMostDecimals));
  for (int64_t i = 0; i < arrays[0].size; ++i) {
    uint8_t text[312 + kMostDecimals];
    write_line(decimal_before(text + sizeof text, arrays[0].as<uint64_t>()[i], decimals), arrays, i);
  }
}

void ingot_read_integers(const Array* arrays) {
  const Strings strings(arrays);
  const uint64_t* range = arrays[2].as<uint64_t>();
  for (int64_t i = 0; i < strings.count; ++i)
    arrays[3].as<Parsed>()[i] = read_integer(strings[i].stripped(), range[0], range[1]);
}

void ingot_read_decimals(const Array* arrays) {
  constexpr uint64_t kLongestText = 31;  // TensorFlow's.
  const Strings strings(arrays);
  const FloatFormat format{static_cast<int>(arrays[2].as<int64_t>()[0]),
                           static_cast<int>(arrays[2].as<int64_t>()[1])};
  for (int64_t i = 0; i < strings.count; ++i) {
    Bytes text = strings[i].stripped();
    const uint64_t sign = uint64_t{take_sign(text)} << (format.fraction_bits + format.exponent_bits);
    const Parsed parsed = strings[i].size <= kLongestText ? read_magnitude(text, format) : Parsed{};
    arrays[3].as<Parsed>()[i] = {parsed.bits | sign, parsed.is_valid};
  }
}

}  // namespace ingot::procedures
