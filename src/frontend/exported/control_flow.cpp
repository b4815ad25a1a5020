#include "frontend/exported/control_flow.h"

#include "base/check.h"

namespace rush::archive::exported {

using ir::Register;
using scripting::Builder;
using scripting::Registers;

namespace {

/// `trip` takes its number and the carried values, and gives whether to go on and the next carried values.
Registers add_loop(Builder& builder, Register most_trips, const Registers& initial,
                   FunctionRef<Registers(Register, const Registers&)> trip) {
  ir::Node loop = {.kind = ir::Node::Kind::Loop, .inputs = {most_trips, builder.constant(true)}};
  loop.inputs.insert(loop.inputs.end(), initial.begin(), initial.end());
  loop.blocks.push_back(builder.block([&] {
    const Register number = builder.parameter();
    Registers carried(initial.size());
    for (Register& value : carried) value = builder.parameter();
    return trip(number, carried);
  }));
  return builder.add(std::move(loop), initial.size());
}

}  // namespace

Registers branch(Builder& builder, Register condition, FunctionRef<Registers()> yes, FunctionRef<Registers()> no) {
  ir::Node node = {.kind = ir::Node::Kind::If, .inputs = {condition}};
  node.blocks.push_back(builder.block(yes));
  node.blocks.push_back(builder.block(no));
  const size_t count = node.blocks[0].results.size();
  check<FileError>(node.blocks[1].results.size() == count, "the arms of a branch give {} and {} values", count,
                   node.blocks[1].results.size());
  return builder.add(std::move(node), count);
}

Registers loop_while(Builder& builder, const Registers& initial, Test test, Body step) {
  // Each trip starts with the test, so that it is lowered only once.
  return add_loop(builder, builder.constant(INT64_MAX), initial, [&](Register, const Registers& carried) {
    const Register goes_on = test(carried);
    Registers results = branch(builder, goes_on, [&] { return step(carried); }, [&] { return carried; });
    results.insert(results.begin(), goes_on);
    return results;
  });
}

Registers scan(Builder& builder, const Registers& initial, const Registers& sequences, size_t collected, Body step) {
  check<FileError>(!sequences.empty(), "a scan or a map has no tensor to run along");
  const Type tensors = {Type::Kind::List, {Type{Type::Kind::Tensor}}};
  Registers lists(collected);
  for (Register& list : lists) list = builder.add({.kind = ir::Node::Kind::MakeList, .type = tensors});

  const Register length = builder.op("aten::size", {sequences[0], builder.constant(0)});
  Registers results = add_loop(builder, length, initial, [&](Register row, Registers inputs) {
    for (const Register x : sequences) inputs.push_back(builder.op("aten::select", {x, builder.constant(0), row}));
    Registers outputs = step(inputs);
    check<FileError>(outputs.size() == initial.size() + collected, "the body of a scan gives {} values, not {}",
                     outputs.size(), initial.size() + collected);
    for (size_t i = 0; i < collected; ++i) builder.op("aten::append", {lists[i], outputs[initial.size() + i]});
    outputs.resize(initial.size());
    outputs.insert(outputs.begin(), builder.constant(true));
    return outputs;
  });
  for (const Register list : lists) results.push_back(builder.op("aten::stack", {list}));
  return results;
}

}  // namespace rush::archive::exported
