#include <algorithm>
#include <numeric>

#include "base/budget.h"
#include "base/integers.h"
#include "ops/dispatch/define.h"

// A packed sequence holds the samples' first time steps, then their second, and so on, with the longest sample first.

namespace rush::ops {
namespace {

/// Reads the counts, which must be positive, never grow, and be at most `limit`.
std::vector<int64_t> descending_counts(const Tensor& counts, int64_t limit, std::string_view name) {
  check(counts.dim() == 1 && counts.numel() > 0 && counts.dtype() == DType::Int64,
        "the {} must be a list of int64, but they are {}", name, counts.type());
  std::vector<int64_t> values = counts.to_vector<int64_t>();
  check(std::ranges::is_sorted(values, std::greater()) && values.back() > 0 && values.front() <= limit,
        "the {} {} must be in decreasing order and from 1 to {}", name, Dims(values), limit);
  return values;
}

/// How many of the counts exceed 0, how many exceed 1, and so on. That turns lengths into batch sizes, and back.
std::vector<int64_t> conjugate(const std::vector<int64_t>& counts) {
  std::vector<int64_t> result(check_allocatable(counts.front(), sizeof(int64_t)));
  for (const int64_t count : counts) ++result[count - 1];
  std::partial_sum(result.rbegin(), result.rend(), result.rbegin());
  return result;
}

Tuple pack(const Tensor& input, const Tensor& given_lengths, bool batch_first) {
  const Tensor x = batch_first ? transpose(input, 0, 1) : input;
  const std::vector<int64_t> lengths = descending_counts(given_lengths, x.size(0), "lengths");
  check(lengths.size() == x.size(1), "there are {} lengths for a batch of {}", lengths.size(), x.size(1));
  const std::vector<int64_t> batch_sizes = conjugate(lengths);
  std::vector<int64_t> rows;
  check_allocatable(checked_mul(x.size(0), x.size(1)), sizeof(int64_t));
  for (size_t time = 0; time < batch_sizes.size(); ++time) {
    for (int64_t sample = 0; sample < batch_sizes[time]; ++sample) rows.push_back(time * lengths.size() + sample);
  }
  return {index_select(flatten(x, 0, 1), 0, Tensor::from(rows)), Tensor::from(batch_sizes)};
}

Tuple pad(const Tensor& data, const Tensor& given_sizes, bool batch_first, const Value& padding, int64_t total_length) {
  const std::vector<int64_t> batch_sizes = descending_counts(given_sizes, data.size(0), "batch sizes");
  const int64_t steps = batch_sizes.size();
  check(total_length <= 0 || total_length >= steps, "the total length {} is less than the longest sample's {}",
        total_length, steps);
  const Tensor padded =
      full(Dims{std::max(total_length, steps), batch_sizes[0]} + data.sizes().slice(1), padding, data.dtype());
  for (int64_t time = 0, row = 0; time < steps; row += batch_sizes[time++]) {
    copy_(narrow(select(padded, 0, time), 0, 0, batch_sizes[time]), narrow(data, 0, row, batch_sizes[time]));
  }
  return {batch_first ? transpose(padded, 0, 1) : padded, Tensor::from(conjugate(batch_sizes))};
}

Tensor pad_each(std::vector<Tensor> sequences, bool batch_first, double padding, const std::string& side) {
  check(side == "left" || side == "right", "padding_side must be 'left' or 'right', but it is '{}'", side);
  int64_t longest = 0;
  for (const Tensor& x : sequences) longest = std::max(longest, x.size(0));
  for (Tensor& x : sequences) {
    const Tensor filler = full(x.sizes().with(0, longest - x.size(0)), padding, x.dtype());
    x = side == "left" ? cat({filler, x}) : cat({x, filler});
  }
  return stack(sequences, batch_first ? 0 : 1);
}

}  // namespace

void define_packed_sequences(Definitions& ops) {
  ops.reader("aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, Tensor)", pack);
  ops.reader(
      "aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, "
      "int total_length) -> (Tensor, Tensor)",
      pad);
  ops.composite(
      "aten::pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., str "
      "padding_side='right') -> Tensor",
      pad_each);
}

}  // namespace rush::ops
