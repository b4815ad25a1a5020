#include "binding/from_python.h"

#include <algorithm>
#include <unordered_map>

#include "binding/arrays.h"
#include "binding/module.h"
#include "binding/tensor.h"
#include "binding/to_python.h"
#include "rushlight/base/error.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::python {
namespace {

/// Nothing else would tell the model what an empty container is for.
Value declared_if_empty(const Value& container, const Type& type) {
  const bool is_empty = container.is_list() ? container.items().empty() : container.dict().entries().empty();
  const bool is_declared = type.kind == (container.is_list() ? Type::Kind::List : Type::Kind::Dict);
  return is_empty && is_declared ? container.declare(std::make_shared<const Type>(type)) : container;
}

using Kind = Type::Kind;

const Type kAny;

const Type& item_type(const Type& sequence, size_t position) {
  if (const Type* list = find_kind(sequence, Kind::List)) return list->arguments.at(0);
  const Type* tuple = find_kind(sequence, Kind::Tuple);
  return tuple != nullptr && position < tuple->arguments.size() ? tuple->arguments[position] : kAny;
}

/// The names of an enum member or a named tuple: the declared ones if they agree, else those of its Python class.
std::shared_ptr<const TupleNames> names_for(nb::handle object, std::vector<std::string> fields, const Type* declared) {
  if (declared != nullptr && declared->names && declared->names->fields == fields) {
    // A named tuple is known by its fields, but all enums have the same ones.
    const std::string suffix = "." + from_str(object.type().attr("__name__"));
    if (declared->kind != Kind::Enum || declared->names->type.ends_with(suffix)) return declared->names;
  }
  std::string name = from_str(imports().records.attr("qualified_name")(object.type()));
  return std::make_shared<const TupleNames>(TupleNames{std::move(name), std::move(fields)});
}

Value read_int(nb::handle object) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) throw Error("the int doesn't fit in 64 bits");
  return number;
}

/// Converts the objects of one call, so that what is one object in Python is one value.
class Reader {
 public:
  enum class Mode : uint8_t { Share, Copy, PassAnything, Store };

  explicit Reader(Mode mode = Mode::Share) : mode_(mode) {}

  Value read(nb::handle object, const Type& type) {
    PyObject* const raw = object.ptr();
    if (object.type().is(imports().ndarray)) return once(object, [&] { return read_array(object); });
    if (object.is_none()) return {};
    if (PyBool_Check(raw)) return raw == Py_True;
    if (PyLong_CheckExact(raw)) return read_int(object);
    if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
    if (nb::isinstance<Tensor>(object)) return once(object, [&] { return keep(*nb::inst_ptr<Tensor>(object)); });
    if (PyList_Check(raw)) return once(object, [&] { return declared_if_empty(List(read_items(object, type)), type); });
    if (PyTuple_Check(raw)) return once(object, [&] { return read_tuple(object, type); });
    if (PyDict_Check(raw)) return once(object, [&] { return read_dict(object, type); });
    if (nb::isinstance<TensorDict>(object)) return *nb::inst_ptr<TensorDict>(object);
    if (nb::isinstance<Module>(object)) return nn::as_value(nb::cast<const Module&>(object).ref);
    if (nb::hasattr(object, "__dlpack__")) return once(object, [&] { return read_array(object); });
    return read_other(object, type);
  }

  /// Must follow the last `read`.
  void finish() { join_overlapping(arrays_); }

  /// May follow `finish`.
  void copy_requires_grad() const {
    for (const auto& [object, seen] : seen_) {
      const bool is_array = seen.value && seen.value->is_tensor() && !nb::isinstance<Tensor>(seen.object);
      if (is_array) python::copy_requires_grad(seen.object, seen.value->tensor());
    }
  }

 private:
  /// It holds the object, so that no other can take its address.
  struct Seen {
    nb::object object;
    std::optional<Value> value;  ///< Empty while its items are being read.
  };

  template <typename Read>
  Value once(nb::handle object, const Read& read) {
    const auto [entry, is_new] = seen_.try_emplace(object.ptr(), Seen{nb::borrow(object)});
    std::optional<Value>& value = entry->second.value;
    if (is_new) {
      if (++depth_ > kDeepest) throw Error("it is nested more than " + std::to_string(kDeepest) + " levels deep");
      value = read();
      --depth_;
    }
    if (!value) throw Error("a " + from_str(nb::inst_name(object)) + " contains itself");
    return *value;
  }

  Tensor keep(const Tensor& tensor) const { return mode_ == Mode::Copy ? tensor.dense_copy(tensor.dtype()) : tensor; }

  Tensor read_array(nb::handle array) { return keep(arrays_.emplace_back(wrap_array(array)).tensor); }

  std::vector<Value> read_items(nb::handle sequence, const Type& type) {
    std::vector<Value> items;
    for (const nb::handle item : sequence) items.push_back(read(item, item_type(type, items.size())));
    return items;
  }

  Tuple read_tuple(nb::handle tuple, const Type& type) {
    if (PyTuple_CheckExact(tuple.ptr()) || !nb::hasattr(tuple, "_fields")) return Tuple(read_items(tuple, type));
    std::vector<std::string> fields;
    for (const nb::handle field : tuple.attr("_fields")) fields.push_back(from_str(field));
    return Tuple(read_items(tuple, type), names_for(tuple, std::move(fields), find_kind(type, Kind::Tuple)));
  }

  Value read_dict(nb::handle mapping, const Type& type) {
    const Type* declared = find_kind(type, Kind::Dict);
    std::vector<Dict::Entry> entries;
    for (const nb::handle entry : mapping.attr("items")()) {
      Value key = read(nb::object(entry[0]), declared != nullptr ? declared->arguments.at(0) : kAny);
      Value value = read(nb::object(entry[1]), declared != nullptr ? declared->arguments.at(1) : kAny);
      entries.emplace_back(std::move(key), std::move(value));
    }
    return declared_if_empty(Dict(std::move(entries)), type);
  }

  /// An IntEnum or a StrEnum also serves as the plain value, so it is a member only where one is wanted.
  static bool stands_for_member(nb::handle object, const Type& type) {
    return nb::isinstance(object, imports().enumeration) &&
           (find_kind(type, Kind::Enum) != nullptr || !(PyLong_Check(object.ptr()) || PyUnicode_Check(object.ptr())));
  }

  Value read_other(nb::handle object, const Type& type) {
    PyObject* const raw = object.ptr();
    if (!PyType_Check(raw) && nb::hasattr(object, "__dataclass_fields__")) {
      return once(object, [&] { return read_tuple(imports().records.attr("as_named_tuple")(object), type); });
    }
    if (mode_ == Mode::PassAnything && !PyUnicode_CheckExact(raw) && !nb::isinstance<ObjectHandle>(object)) {
      return std::shared_ptr<Object>(std::make_shared<ForeignObject>(object));
    }
    if (stands_for_member(object, type)) {
      return Tuple({read(nb::getattr(object, "name"), kAny), read(nb::getattr(object, "value"), kAny)},
                   names_for(object, {"name", "value"}, find_kind(type, Kind::Enum)));
    }
    if (std::string_view(Py_TYPE(raw)->tp_name) == "torch.device" ||
        (find_kind(type, Kind::Device) != nullptr && (PyUnicode_Check(raw) || nb::hasattr(object, "type")))) {
      return Device{from_str(nb::str(object))};
    }
    if (is_dtype(object) && find_kind(type, Kind::String) == nullptr) return to_dtype(object);
    if (PyUnicode_Check(raw)) return from_str(object);
    if (PyBytes_Check(raw)) return std::string(PyBytes_AS_STRING(raw), PyBytes_GET_SIZE(raw));
    if (nb::isinstance(object, imports().numpy_scalar)) {
      if (find_kind(type, Kind::Tensor) != nullptr) return read_array(imports().numpy.attr("array")(object));
      // Some, such as a long double, have no Python equivalent and give themselves back.
      const nb::object item = object.attr("item")();
      if (!item.type().is(object.type())) return read(item, type);
    }
    if (PyLong_Check(raw)) return read_int(object);
    if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
    if (PyComplex_Check(raw)) return std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
    if (nb::isinstance<ObjectHandle>(object)) return nb::inst_ptr<ObjectHandle>(object)->object;
    if (nb::isinstance(object, imports().mapping)) return once(object, [&] { return read_dict(object, type); });
    const std::string name = from_str(nb::inst_name(object));
    const std::string known = "arrays, numbers, strings, enums, None, or tuples, lists and dicts of those";
    if (mode_ == Mode::Store) throw Error("an object of type " + name + " can't be saved. A file holds only " + known);
    throw Error("a model can't take an object of type " + name + ". Pass " + known);
  }

  Mode mode_;
  int depth_ = 0;
  std::unordered_map<PyObject*, Seen> seen_;
  std::vector<WrappedArray> arrays_;
};

Value read_whole(Reader reader, nb::handle object) {
  Value value = reader.read(object, kAny);
  reader.finish();
  return value;
}

}  // namespace

Value from_python(nb::handle object) { return read_whole(Reader(), object); }

Value stored_from_python(nb::handle object) { return read_whole(Reader(Reader::Mode::Store), object); }

Value copy_from_python(nb::handle object) { return Reader(Reader::Mode::Copy).read(object, kAny); }

Value any_from_python(nb::handle object) { return read_whole(Reader(Reader::Mode::PassAnything), object); }

Arguments any_from_python(const nb::args& args, const nb::kwargs& kwargs) {
  const Value both = any_from_python(nb::make_tuple(args, kwargs));
  Arguments arguments(both[0].items());
  for (const auto& [name, value] : both[1].dict().entries()) arguments.add(kw(name.string(), value));
  return arguments;
}

Arguments from_python(const nb::args& args, const nb::kwargs& kwargs, const Signature& signature) {
  const std::vector<Parameter>& parameters = signature.parameters;
  Reader reader;
  // An argument that matches no parameter is converted all the same, and the call then says what is wrong.
  const auto read = [&](nb::handle object, size_t position) {
    if (position >= parameters.size()) return reader.read(object, kAny);
    try {
      return reader.read(object, parameters[position].type);
    } catch (Error& error) {
      error.name_subject(signature.name + ": the argument '" + parameters[position].name + "'");
      throw;
    }
  };

  Arguments arguments;
  for (const nb::handle object : args) arguments.add(read(object, arguments.values().size()));
  for (const auto [key, object] : kwargs) {
    std::string name = from_str(key);
    const size_t position = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    arguments.add(kw(std::move(name), read(object, position)));
  }
  reader.finish();
  if (!parameters.empty()) reader.copy_requires_grad();
  return arguments;
}

}  // namespace rush::python
