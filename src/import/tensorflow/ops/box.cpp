// Non-maximum suppression.
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ir/measuring.h"
#include "ops/boxes.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

Values suppress(const Call& c) {
  const auto threshold = [&](size_t input) {
    return input < c.size() ? cast(reshape(c[input], {}), c[0].dtype()) : Value{};
  };
  // Without a threshold, a score must still lie above the least finite number.
  const Value least_score = c.size() > 4 ? threshold(4) : widen(lowest(c.dtype("T", c[0].dtype())));
  const Suppression rules{reshape(c[2], {}), cast(reshape(c[3], {}), c[0].dtype()), least_score,
                          threshold(5)};
  check_that((rules.overlap >= 0) & (rules.overlap <= 1), "the threshold of overlap is not in [0, 1]");
  if (rules.softness) check_that(rules.softness >= 0, "sigma is negative");
  const KeptBoxes kept = suppress_overlaps(expand_dims(c[0], 0), expand_dims(c[1], 0), rules);
  const Value count = sum(cast(kept.places >= 0, DType::I32), {0, 1});
  const Dim room = kept.places.dim(1);
  const bool pads = c.node.op >= "NonMaxSuppressionV4" && c.flag("pad_to_max_output_size");
  const Dim size = pads ? size_from(c[2]) : counted(count, room);
  const auto fitted = [&](Value list) {
    return pads ? pad_with_zeros(flatten(list), 0, 0, size - room) : slice(flatten(list), 0, 0, size);
  };
  const Value places = fitted(maximum(kept.places, 0));
  return rules.softness ? Values{places, fitted(kept.scores), count} : Values{places, count};
}

}  // namespace

Ops box_ops() {
  using enum Handling;
  return {
      {"NonMaxSuppressionV2 NonMaxSuppressionV3; NonMaxSuppressionV4: pad_to_max_output_size", suppress,
       Computes, "selected_indices valid_outputs"},
      {"NonMaxSuppressionV5: pad_to_max_output_size", suppress, Computes,
       "selected_indices selected_scores valid_outputs"},
  };
}

}  // namespace ingot::tensorflow
