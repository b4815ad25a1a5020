#include "binding/to_python.h"

#include <ranges>
#include <unordered_map>

#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/module.h"
#include "rushlight/base/error.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::python {
namespace {

/// Converts one value, so that what is one tensor or container in it is one Python object.
class Writer {
 public:
  nb::object write(const Value& value) {
    const void* identity = value.identity();
    if (identity == nullptr) return convert(value);
    if (const auto found = seen_.find(identity); found != seen_.end()) return found->second;
    if (++depth_ > kDeepest) throw Error("the result is nested more than " + std::to_string(kDeepest) + " levels deep");
    nb::object object = convert(value);
    --depth_;
    return seen_[identity] = std::move(object);
  }

  nb::object convert(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::None:
        return nb::none();
      case Value::Kind::Bool:
        return nb::bool_(value.to_bool());
      case Value::Kind::Int:
        return nb::int_(value.to_int());
      case Value::Kind::Float:
        return nb::float_(value.to_float());
      case Value::Kind::Complex:
        return nb::steal(PyComplex_FromDoubles(value.to_complex().real(), value.to_complex().imag()));
      case Value::Kind::String:
      case Value::Kind::Device:
        return to_str(to_string(value));
      case Value::Kind::Tensor:
        return Identities<Tensor>::wrap(value.tensor());
      case Value::Kind::Tuple:
        return write_tuple(value.tuple());
      case Value::Kind::List:
        return write_items(value.items());
      case Value::Kind::Dict:
        return write_dict(value.dict());
      case Value::Kind::Object:
        break;
    }
    if (const nn::Module* module = nn::as_module(value)) return wrap_module(module->self());
    if (const std::optional<TensorDict> dict = TensorDict::held_by(value)) return Identities<TensorDict>::wrap(*dict);
    if (const auto* foreign = dynamic_cast<const ForeignObject*>(value.object().get()))
      return nb::borrow(*foreign->object);
    return nb::cast(ObjectHandle{value.object()});
  }

 private:
  nb::list write_items(const std::vector<Value>& items) {
    nb::list list;
    for (const Value& item : items) list.append(write(item));
    return list;
  }

  nb::object write_tuple(const Tuple& tuple) {
    const nb::list items = write_items(tuple.items());
    if (!tuple.names()) return nb::tuple(items);
    nb::list fields;
    for (const std::string& field : tuple.names()->fields) fields.append(to_str(field));
    return imports().records.attr("named_tuple")(to_str(tuple.names()->type), nb::tuple(fields))(*items);
  }

  nb::dict write_dict(const Dict& entries) {
    nb::dict dict;
    for (const auto& [key, value] : entries.entries()) dict[write(key)] = write(value);
    return dict;
  }

  int depth_ = 0;
  std::unordered_map<const void*, nb::object> seen_;
};

}  // namespace

nb::object to_python(const Value& value) {
  return value.is_tensor() ? Identities<Tensor>::wrap(value.tensor()) : Writer().convert(value);
}

nb::object attribute_of(const Object& object, const std::string& name) {
  try {
    return to_python(object.attr(name));
  } catch (const Error& error) {
    raise_error("NoSuchAttributeError", error.what());
  }
}

Value call_python(nb::handle function, const Arguments& arguments) {
  const nb::list values(to_python(List(arguments.to_vector())));
  nb::dict named;
  for (const std::string& name : std::views::reverse(arguments.keywords())) named[to_str(name)] = values.attr("pop")();
  return any_from_python(call_with_gil(function, nb::tuple(values), named));
}

std::vector<CustomOperator> custom_operators(const nb::dict& functions) {
  std::vector<CustomOperator> operators;
  for (const auto [schema, function] : functions) {
    operators.push_back({from_str(schema), [held = Held(function)](std::span<const Value> arguments) {
                           const WithGil gil;
                           const nb::tuple values(to_python(List(std::vector(arguments.begin(), arguments.end()))));
                           return from_python(call_with_gil(*held, values));
                         }});
  }
  return operators;
}

}  // namespace rush::python
