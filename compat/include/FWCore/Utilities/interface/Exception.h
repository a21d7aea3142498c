// As much of cms::Exception as tfaot needs. Inside CMSSW, its own header is used instead.
#pragma GCC system_header

#if __has_include_next("FWCore/Utilities/interface/Exception.h")
#include_next "FWCore/Utilities/interface/Exception.h"
#elif !defined(INGOT_CMS_EXCEPTION_H)
#define INGOT_CMS_EXCEPTION_H

#include <exception>
#include <sstream>
#include <string>
#include <utility>

namespace cms {

class Exception : public std::exception {
 public:
  explicit Exception(std::string category) : category_(std::move(category)), what_(category_ + ": ") {}

  template <class T>
  Exception& operator<<(const T& value) {
    std::ostringstream text;
    text << value;
    what_ += text.str();
    return *this;
  }

  const std::string& category() const { return category_; }
  std::string message() const { return what_.substr(category_.size() + 2); }
  const char* what() const noexcept override { return what_.c_str(); }

 private:
  std::string category_, what_;
};

}  // namespace cms

#endif
