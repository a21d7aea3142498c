#include "codegen/object.h"

#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/error.h"

namespace ingot::codegen {

// A stream into memory that leaves alone the pages that get only zeros, so that they take none.
class SparseImage final : public llvm::raw_pwrite_stream {
 public:
  explicit SparseImage(size_t capacity) {
    reserve(capacity);
    SetBufferSize(kPiece);
  }
  ~SparseImage() override { SetUnbuffered(); }
  SparseImage(const SparseImage&) = delete;
  SparseImage& operator=(const SparseImage&) = delete;

  char* data() const { return memory_.get(); }
  std::string_view bytes() const { return {data(), size_}; }

 private:
  static constexpr size_t kPiece = 4096;

  static void copy_over_zeros(std::string_view bytes, char* to) {
    static constexpr char kZeros[kPiece] = {};
    for (size_t done = 0; done < bytes.size(); done += kPiece) {
      const std::string_view piece = bytes.substr(done, kPiece);
      if (piece != std::string_view(kZeros, piece.size())) std::ranges::copy(piece, to + done);
    }
  }

  void reserve(size_t capacity) {
    const std::shared_ptr<char> larger(static_cast<char*>(std::calloc(capacity, 1)), std::free);
    if (!larger) throw std::bad_alloc();
    copy_over_zeros(bytes(), larger.get());
    memory_ = larger;
    capacity_ = capacity;
  }

  void write_impl(const char* bytes, size_t count) override {
    if (size_ + count > capacity_) reserve(2 * (size_ + count));
    copy_over_zeros({bytes, count}, data() + size_);
    size_ += count;
  }
  void pwrite_impl(const char* bytes, size_t count, uint64_t offset) override {
    flush();
    std::memcpy(data() + offset, bytes, count);
  }
  uint64_t current_pos() const override { return size_; }

  std::shared_ptr<char> memory_;
  size_t size_ = 0, capacity_ = 0;
};

namespace {

std::unique_ptr<llvm::object::ObjectFile> parsed(std::string_view bytes) {
  return llvm::cantFail(llvm::object::ObjectFile::createObjectFile({bytes, "ingot"}));
}

}  // namespace

struct Object::State {
  explicit State(size_t capacity) : image(capacity) {}

  SparseImage image;
  std::map<size_t, Contents> missing;  // From the image, by their offsets.
  std::vector<size_t> stamps;          // The offsets of the fingerprint in the names of symbols.
  std::string fingerprint;

  void stream(const Sink& sink) const {
    size_t done = 0;
    const Sink counting = [&](std::string_view piece) {
      sink(piece);
      done += piece.size();
    };
    for (const auto& [offset, contents] : missing) {
      expect(done <= offset, "weights fit their section");
      counting(image.bytes().substr(done, offset - done));
      contents(counting);
    }
    counting(image.bytes().substr(done));
  }

  // The sink gets the names of symbols without the fingerprint.
  void stream_and_stamp(const Sink& sink) {
    XXH3_state_t hash{};
    XXH3_64bits_reset(&hash);
    stream([&](std::string_view piece) {
      XXH3_64bits_update(&hash, piece.data(), piece.size());
      sink(piece);
    });
    fingerprint = fmt::format("{:016x}", XXH3_64bits_digest(&hash));
    for (const size_t offset : stamps) std::ranges::copy(fingerprint, image.data() + offset);
  }
};

Object::Object(const std::function<void(llvm::raw_pwrite_stream&)>& emit, int64_t zero_bytes,
               const ContentsBySection& contents) {
  constexpr int64_t kRoomForCode = 8 << 20;
  state_ = std::make_shared<State>(zero_bytes + kRoomForCode);
  emit(state_->image);
  state_->image.flush();
  const char* start = state_->image.data();
  const auto object = parsed(state_->image.bytes());
  for (const llvm::object::SectionRef& section : object->sections()) {
    const auto found = contents.find(llvm::cantFail(section.getName()).str());
    if (found != contents.end())
      state_->missing[llvm::cantFail(section.getContents()).data() - start] = found->second;
  }
  for (const llvm::object::SymbolRef& symbol : object->symbols()) {
    llvm::StringRef name = llvm::cantFail(symbol.getName());
    if (name.consume_back(kPendingFingerprint)) state_->stamps.push_back(name.end() - start);
  }
}

void Object::write(const File& file) const {
  const Sink to_file = [&](std::string_view piece) { file.write(piece); };
  if (!state_->fingerprint.empty()) return state_->stream(to_file);
  state_->stream_and_stamp(to_file);
  for (const size_t offset : state_->stamps) file.write_at(offset, state_->fingerprint);
}

std::string_view Object::bytes() const {
  for (const auto& [offset, contents] : state_->missing) {
    char* next = state_->image.data() + offset;
    contents([&](std::string_view piece) { next = std::ranges::copy(piece, next).out; });
  }
  state_->missing.clear();
  fingerprint();
  return state_->image.bytes();
}

const std::string& Object::fingerprint() const {
  if (state_->fingerprint.empty()) state_->stream_and_stamp([](std::string_view) {});
  return state_->fingerprint;
}

void Object::verify() const {
  const auto object = parsed(state_->image.bytes());
  for (const llvm::object::SymbolRef& symbol : object->symbols()) {
    const std::string name = llvm::cantFail(symbol.getName()).str();
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) && !name.empty() &&
        name != ".TOC.") {
      throw InternalError("the generated code needs the symbol " + name);
    }
  }
}

std::string Object::text() const {
  const auto object = parsed(state_->image.bytes());
  std::string text;
  for (const llvm::object::SectionRef& section : object->sections()) {
    if (section.getSize() > 0 && (section.isText() || section.isData() || section.isBSS()))
      text += fmt::format("{}: {} bytes\n", llvm::cantFail(section.getName()).str(), section.getSize());
  }
  for (const llvm::object::SymbolRef& symbol : object->symbols()) {
    const llvm::StringRef name = llvm::cantFail(symbol.getName());
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Global) &&
        !name.ends_with(state_->fingerprint.empty() ? kPendingFingerprint : state_->fingerprint))
      text += name.str() + '\n';
  }
  return text;
}

}  // namespace ingot::codegen
