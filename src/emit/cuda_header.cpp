#include "emit/cuda_header.h"

#include <fmt/format.h>

#include "abi/interface.h"

namespace ingot {
namespace {

constexpr std::string_view kCallText =
#include "cuda_call_generated.h"
    ;
constexpr std::string_view kDriverText =
#include "cuda_driver_generated.h"
    ;

constexpr std::string_view kCudaDeclarations = R"(/* The same model on an NVIDIA GPU. */

{call}
struct ingot_cuda;

/* Finds the driver, and puts the kernels and the weights on a device. Returns 0; 5 if there is no driver or no such
 * device of sm_75 or later; or 6 if the driver fails. Then gpu->error says why. */
static inline int {name}_cuda_open(struct ingot_cuda* gpu, int device);
/* Frees them, once no call is under way. */
static inline void {name}_cuda_close(struct ingot_cuda* gpu);

/* As {name}_init_state, for {name}_state_bytes on the device. It waits for the copy, and returns as the above. */
static inline int {name}_cuda_init_state(const struct ingot_cuda* gpu, void* state, uint64_t seed);

/* The device memory that one call works in. It need not be cleared, and it serves any smaller batch too. */
{scratch_bytes};

/* Enqueues the model on call->stream, and neither allocates, copies nor waits. Calls with their own state and
 * scratch may run at the same time. Returns 0; 2 for invalid `dims`, or for `rows` in a model whose rows are not
 * independent; 5 if `gpu` is not open; or 6 if the driver refuses a launch. */
static inline int {name}_cuda_run(const struct ingot_cuda* gpu, const ingot_cuda_call* call);

/* As {name}_failed_check, from the word at call->failure. */
{failed_check};

/* The functions above are made from these. */
{code};
{enqueue};

)";

constexpr std::string_view kCudaDefinitions = R"(
{driver}
static inline int {name}_cuda_open(struct ingot_cuda* gpu, int device) {{
  ingot_cuda_code code;
  {name}_cuda_code(&code);
  return ingot_cuda_open(gpu, device, &code);
}}

static inline void {name}_cuda_close(struct ingot_cuda* gpu) {{ ingot_cuda_close(gpu); }}

static inline int {name}_cuda_init_state(const struct ingot_cuda* gpu, void* state, uint64_t seed) {{
  return ingot_cuda_init_state(gpu, state, seed, {name}_state_bytes(), {name}_init_state);
}}

static inline int {name}_cuda_run(const struct ingot_cuda* gpu, const ingot_cuda_call* call) {{
  return ingot_cuda_run(gpu, call, {name}_cuda_enqueue);
}}
)";

constexpr std::string_view kCudaClass = R"(
// The rest of a call, as in ingot_cuda_call.
struct DeviceCall {{
  void* stream = nullptr;
  void* scratch = nullptr;
  void* state = nullptr;
  const std::int32_t* rows = nullptr;
  std::uint64_t* failure = nullptr;
}};

// Holds the kernels and the weights on one GPU. Any number of threads and streams may share it.
class DeviceModel {{
 public:
  explicit DeviceModel(int device = 0) : status_(static_cast<Status>(::{name}_cuda_open(&gpu_, device))) {{}}
  ~DeviceModel() {{ ::{name}_cuda_close(&gpu_); }}
  DeviceModel(const DeviceModel&) = delete;
  DeviceModel& operator=(const DeviceModel&) = delete;

  // Whether it could be set up, and if not, why.
  Status status() const {{ return status_; }}
  const char* error() const {{ return gpu_.error; }}

  static std::size_t state_bytes() {{ return ::{name}_state_bytes(); }}
  [[nodiscard]] Status init_state(void* state, std::uint64_t seed = 0) const {{
    return static_cast<Status>(::{name}_cuda_init_state(&gpu_, state, seed));
  }}

  static std::size_t scratch_bytes({parameters}) {{
    const std::int64_t dims[] = {{{arguments}{comma}0}};
    return ::{name}_cuda_scratch_bytes(dims);
  }}

  // Only enqueues.
  [[nodiscard]] Status run({parameters}{comma}[[maybe_unused]] const StridedInputs& inputs, const StridedOutputs& outputs,
                           const DeviceCall& device_call) const {{
    const std::int64_t dims[] = {{{arguments}{comma}0}};
    const ::ingot_cuda_tensor sources[] = {{{input_list}{{}}}};
    const ::ingot_cuda_tensor targets[] = {{{output_list}{{}}}};
    return this->enqueue({{dims, sources, targets, device_call.state, device_call.scratch, device_call.rows,
                          device_call.failure, device_call.stream}});
  }}

  // From a copy of the word at DeviceCall::failure.
  static FailedCheck failed_check(std::uint64_t failure) {{
    FailedCheck check{{"", -1}};
    check.text = ::{name}_cuda_failed_check(failure, &check.row);
    return check;
  }}

 private:
  Status enqueue(const ::ingot_cuda_call& call) const {{ return static_cast<Status>(::{name}_cuda_run(&gpu_, &call)); }}

  ::ingot_cuda gpu_;
  Status status_;
}};
)";

}  // namespace

std::string cuda_declarations(const std::string& name) {
  return fmt::format(kCudaDeclarations, fmt::arg("name", name), fmt::arg("call", kCallText),
                     fmt::arg("scratch_bytes", abi::kCudaScratchBytes.text(name)),
                     fmt::arg("failed_check", abi::kCudaFailedCheck.text(name)),
                     fmt::arg("code", abi::kCudaCode.text(name)),
                     fmt::arg("enqueue", abi::kCudaEnqueue.text(name)));
}

std::string cuda_definitions(const std::string& name) {
  return fmt::format(kCudaDefinitions, fmt::arg("name", name), fmt::arg("driver", kDriverText));
}

std::string cuda_class(const std::string& name, const CudaClassParts& parts) {
  return fmt::format(kCudaClass, fmt::arg("name", name), fmt::arg("parameters", parts.parameters),
                     fmt::arg("arguments", parts.arguments),
                     fmt::arg("comma", parts.arguments.empty() ? "" : ", "),
                     fmt::arg("input_list", parts.input_list), fmt::arg("output_list", parts.output_list));
}

}  // namespace ingot
