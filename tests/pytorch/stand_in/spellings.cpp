// PyTorch's functions whose mangled names depend on the string ABI or on its kind of optional.

#include <optional>
#include <string>

namespace c10 {
template <class T> class optional {};
} // namespace c10

namespace torch::autograd::profiler {
void record_function_enter_new(const std::string &, const std::optional<std::string> &) {}
void record_function_enter_new(const std::string &, const c10::optional<std::string> &) {}
} // namespace torch::autograd::profiler

namespace c10::cuda::CUDACachingAllocator {
void setAllocatorSettings(const std::string &) {}
} // namespace c10::cuda::CUDACachingAllocator

namespace c10::hip::HIPCachingAllocator {
void setAllocatorSettings(const std::string &) {}
} // namespace c10::hip::HIPCachingAllocator
