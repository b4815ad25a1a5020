#include "binding/tensor_operators.h"

#include "binding/arrays.h"
#include "binding/from_python.h"
#include "binding/subscripts.h"
#include "binding/to_python.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"

namespace rush::python {
namespace {

using namespace nb::literals;

/// Defines a special method as `compute(self, other)`.
template <typename Compute>
void def_binary(nb::class_<Tensor>& tensor, const std::string& method, Compute compute) {
  const auto body = [compute](const Tensor& self, nb::handle other) {
    if (!is_operand(other)) return nb::borrow(Py_NotImplemented);
    const Value operand = from_python(other);
    return to_python(without_gil([&] { return Value(compute(self, operand)); }));
  };
  tensor.def(method.c_str(), body, "other"_a.none());
}

auto calling(const std::string& name) {
  return [name = "aten::" + name](const Value& a, const Value& b) { return call_operator(name, Arguments::of(a, b)); };
}

/// For an operator that takes no number on its left.
auto calling_reversed(const std::string& name) {
  return [call = calling(name)](const Tensor& self, const Value& left) {
    if (left.is_tensor()) return call(left, self);
    return call(full({}, left, dtype_from_code(calling("result_type")(self, left).to_int())), self);
  };
}

void bind_arithmetic(nb::class_<Tensor>& tensor) {
  constexpr std::pair<const char*, const char*> kOperators[] = {{"add", "add"},
                                                                {"sub", "sub"},
                                                                {"mul", "mul"},
                                                                {"truediv", "div"},
                                                                {"floordiv", "floor_divide"},
                                                                {"mod", "remainder"},
                                                                {"pow", "pow"},
                                                                {"and", "bitwise_and"},
                                                                {"or", "bitwise_or"},
                                                                {"xor", "bitwise_xor"},
                                                                {"lshift", "bitwise_left_shift"},
                                                                {"rshift", "bitwise_right_shift"}};
  for (const auto& [symbol, name] : kOperators) {
    def_binary(tensor, std::string("__") + symbol + "__", calling(name));
    def_binary(tensor, std::string("__i") + symbol + "__", calling(std::string(name) + "_"));
  }
  def_binary(tensor, "__matmul__", calling("matmul"));

  def_binary(tensor, "__radd__", calling("add"));
  def_binary(tensor, "__rsub__", calling("rsub"));
  def_binary(tensor, "__rmul__", calling("mul"));
  def_binary(tensor, "__rtruediv__", [](const Tensor& self, const Value& left) {
    return left.is_tensor() ? left.tensor() / self : reciprocal(self) * left;
  });
  def_binary(tensor, "__rfloordiv__", calling_reversed("floor_divide"));
  def_binary(tensor, "__rmod__", calling_reversed("remainder"));
  def_binary(tensor, "__rpow__", calling_reversed("pow"));
  def_binary(tensor, "__rmatmul__", calling_reversed("matmul"));
  def_binary(tensor, "__rand__", calling("bitwise_and"));
  def_binary(tensor, "__ror__", calling("bitwise_or"));
  def_binary(tensor, "__rxor__", calling("bitwise_xor"));
  def_binary(tensor, "__rlshift__", calling_reversed("bitwise_left_shift"));
  def_binary(tensor, "__rrshift__", calling_reversed("bitwise_right_shift"));

  for (const std::string name : {"eq", "ne", "lt", "le", "gt", "ge"})
    def_binary(tensor, "__" + name + "__", calling(name));

  constexpr std::pair<const char*, const char*> kUnary[] = {{"__neg__", "aten::neg"},
                                                            {"__pos__", "aten::positive"},
                                                            {"__abs__", "aten::abs"},
                                                            {"__invert__", "aten::bitwise_not"}};
  for (const auto& [method, name] : kUnary) {
    tensor.def(method, [name = name](const Tensor& self) {
      return to_python(without_gil([&] { return call_operator(name, Arguments::of(self)); }));
    });
  }
}

nb::object get_elements(const Tensor& self, nb::handle subscript) {
  const Indices indices = to_indices(subscript);
  return to_python(without_gil([&] { return index(self, indices); }));
}

void set_elements(const Tensor& self, nb::handle subscript, nb::handle object) {
  const Indices indices = to_indices(subscript);
  const Value value = is_operand(object) ? from_python(object) : to_tensor(object);
  without_gil([&] { index_put_(self, indices, value); });
}

}  // namespace

bool is_operand(nb::handle object) {
  PyObject* const raw = object.ptr();
  return PyLong_Check(raw) || PyFloat_Check(raw) || PyComplex_Check(raw) || is_array(object) ||
         nb::isinstance(object, imports().numpy_scalar);
}

void bind_tensor_operators(nb::class_<Tensor>& tensor) {
  bind_arithmetic(tensor);
  tensor.def("__getitem__", get_elements, "indices"_a.none())
      .def("__setitem__", set_elements, "indices"_a.none(), "value"_a)
      .def("__hash__", [](const Tensor& self) { return reinterpret_cast<intptr_t>(self.identity()); });
  // Makes NumPy leave `array + tensor` to the tensor, so that gradients and traces follow it.
  tensor.attr("__array_priority__") = 1000;
}

}  // namespace rush::python
