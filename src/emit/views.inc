// In strides as ingot_strided has them. By default it is dense.
template <class T>
struct Tensor {
  Tensor(T* data = nullptr, std::int64_t row_stride = 0, std::int64_t column_stride = 0)
      : tensor{data, row_stride, column_stride} {}
  ::ingot_strided tensor;
};

namespace detail {

struct Named {};

template <std::size_t Place>
struct Size : Named {
  explicit Size(std::int64_t size) : value(size) {}
  std::int64_t value;
};

constexpr std::int64_t product(std::initializer_list<std::int64_t> sizes, std::size_t skipped) {
  std::int64_t result = 1;
  for (const std::int64_t* size = sizes.begin() + (sizes.size() > 0 ? skipped : 0); size != sizes.end(); ++size)
    result = result < 0 || *size < 0 ? -1 : result * *size;
  return result;
}

struct Buffer {
  ::ingot_strided tensor;
  std::size_t count, element_bytes;

  bool is_dense() const { return tensor.row_stride == 0 && tensor.column_stride == 0; }

  // A dense input has exactly its size. An output may have more room, but no element in two places.
  bool holds(const std::int64_t* shape, std::size_t rank, bool is_output) {
    std::uint64_t width = 1;
    for (std::size_t axis = 1; axis < rank; ++axis) width *= static_cast<std::uint64_t>(shape[axis]);
    const std::uint64_t rows = rank > 0 ? static_cast<std::uint64_t>(shape[0]) : 1;
    if (rows * width > 0 && tensor.data == nullptr) return false;
    if (is_dense()) {
      if (is_output && count > rows * width) count = rows * width;
      return count == rows * width;
    }
    if (rows * width == 0) return true;
    if (tensor.row_stride < 0 || tensor.column_stride < 0) return false;
    const auto down = static_cast<std::uint64_t>(tensor.row_stride);
    const auto across = static_cast<std::uint64_t>(tensor.column_stride);
    if ((down > 0 && rows - 1 > count / down) || (across > 0 && width - 1 > count / across)) return false;
    const std::uint64_t column = (rows - 1) * down, row = (width - 1) * across;
    const bool is_distinct = (rows == 1 || down > 0) && (width == 1 || across > 0) &&
                             (rows == 1 || width == 1 || down > row || across > column);
    return column + row < count && (is_distinct || !is_output);
  }

  // Tensors with strides may share a buffer.
  bool overlaps(const Buffer& other) const {
    const auto start = reinterpret_cast<std::uintptr_t>(tensor.data);
    const auto other_start = reinterpret_cast<std::uintptr_t>(other.tensor.data);
    return is_dense() && other.is_dense() && count > 0 && other.count > 0 &&
           start < other_start + other.count * other.element_bytes && other_start < start + count * element_bytes;
  }
};

// The memory of one tensor, as a pointer and a number of elements, or anything with data() and size().
template <class T, std::size_t Place, std::int64_t... Sizes>
struct View : Named {
  // Each is -1 where it depends on a size chosen at run time.
  static constexpr std::array<std::int64_t, sizeof...(Sizes)> shape{{Sizes...}};
  static constexpr std::int64_t size = product({Sizes...}, 0);
  static constexpr std::int64_t row_size = product({Sizes...}, 1);

  View(T* data, std::size_t count) : buffer{{data, 0, 0}, count, sizeof(T)} {}
  template <class Range, class = decltype(static_cast<T*>(std::data(std::declval<Range&>())))>
  explicit View(Range&& range) : View(std::data(range), std::size(range)) {}

  // Element j of row i lies at [i * row_stride + j * column_stride].
  View strided(std::int64_t row_stride, std::int64_t column_stride) const {
    View view = *this;
    view.buffer.tensor = {buffer.tensor.data, row_stride, column_stride};
    return view;
  }

  Buffer buffer;
};

template <std::size_t Axes, std::size_t Tensors>
struct Arguments {
  template <std::size_t Place>
  void take(const Size<Place>& size) {
    dims[Place] = size.value;
  }
  template <class T, std::size_t Place, std::int64_t... Sizes>
  void take(const View<T, Place, Sizes...>& view) {
    buffers[Place] = view.buffer;
  }

  std::array<std::int64_t, Axes> dims;
  std::array<Buffer, Tensors> buffers;  // The inputs and then the outputs.
};

template <class Wanted, class... Given>
constexpr bool is_given_once() {
  int count = 0;
  for (const bool is_it : {std::is_same<Wanted, Given>::value...}) count += is_it ? 1 : 0;
  return count == 1;
}

}  // namespace detail
