// The part of TensorDict that is compiled. The package gives it the signatures of Python's tensordict.

#include <nanobind/stl/optional.h>

#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/subscripts.h"
#include "binding/tensor.h"
#include "binding/tensordict_parts.h"
#include "binding/to_python.h"

namespace rush::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<TensorDict>;

nb::object wrap(const TensorDict& dict) { return Identities<TensorDict>::wrap(dict); }

nb::list wrap_all(const std::vector<TensorDict>& dicts) {
  nb::list list;
  for (const TensorDict& dict : dicts) list.append(wrap(dict));
  return list;
}

std::vector<TensorDict> to_dicts(nb::handle sequence) {
  std::vector<TensorDict> dicts;
  for (const nb::handle item : sequence) {
    if (!nb::isinstance<TensorDict>(item))
      throw Error("expected TensorDicts, but one is of type " + from_str(nb::inst_name(item)));
    dicts.push_back(*nb::inst_ptr<TensorDict>(item));
  }
  return dicts;
}

nb::object package(const char* name) { return nb::module_::import_("rushlight._tensordict.classes").attr(name); }

/// An instance of the subclass that the dict names, if Python has defined it.
nb::object make_object(const TensorDict& dict) {
  const std::string name = dict.class_name();
  const nb::object type = name.empty() ? nb::none() : package("class_named")(to_str(name));
  if (type.is_none()) return nb::cast(dict, nb::rv_policy::copy);
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<TensorDict>(object)) TensorDict(dict);
  nb::inst_mark_ready(object);
  return object;
}

void construct(nb::pointer_and_handle<TensorDict> self, nb::handle source, nb::handle batch_size, nb::handle device,
               nb::handle names, nb::handle /*non_blocking*/, bool lock, const nb::kwargs& entries) {
  if (!entries.empty() && !source.is_none()) package("refuse_both")();
  const TensorDict made = from_source(entries.empty() ? source : nb::handle(entries), batch_size);
  if (!device.is_none() || !names.is_none() || !self.h.type().is(nb::type<TensorDict>()))
    package("furnish")(nb::cast(made, nb::rv_policy::copy), self.h.type(), device, names);
  new (self.p) TensorDict(lock ? made.lock_() : made);
  Identities<TensorDict>::adopt(self.h);
}

nb::object get_item(const TensorDict& self, nb::handle subscript) {
  NestedKey key;
  return append_key(subscript, key) ? to_python(self.get(key)) : wrap(self.index(to_indices(subscript)));
}

void set_item(const TensorDict& self, nb::handle subscript, nb::handle value) {
  NestedKey key;
  append_key(subscript, key) ? void(self.set(key, EntrySource(value).value()))
                             : self.index_put_(to_indices(subscript), EntrySource(value).value());
}

/// The function gets the path, the batch size there, and a tensor or None for each operand.
TensorDict::NamedFunction to_function(const nb::callable& function) {
  return [&function](const NestedKey& path, const Dims& batch, std::span<const Tensor> tensors) {
    nb::list arguments;
    for (const Tensor& x : tensors) arguments.append(x.defined() ? to_python(x) : nb::none());
    const nb::object result = function(from_key(path), to_python(batch), *arguments);
    return result.is_none() ? Tensor() : to_tensor(result);
  };
}

std::optional<Dims> to_optional_sizes(nb::handle sizes) {
  return sizes.is_none() ? std::nullopt : std::optional(to_sizes(sizes));
}

void bind_keys(Class& dicts) {
  dicts.def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a.none())
      .def("__contains__", [](const TensorDict& self, nb::handle key) { return self.contains(to_key(key)); })
      .def("__delitem__", [](const TensorDict& self, nb::handle key) { self.del_(to_key(key)); })
      .def(
          "_write",
          [](const TensorDict& self, nb::handle key, nb::handle value) {
            self.set_(to_key(key), EntrySource(value).value());
          },
          "key"_a, "value"_a.none())
      .def("_wrapped",
           [](const TensorDict& self, nb::handle key) {
             const std::optional<NonTensorData> entry = self.non_tensor_data(to_key(key));
             return entry ? std::optional(entry->stacked_dims) : std::nullopt;
           })
      .def("_rename",
           [](const TensorDict& self, nb::handle from, nb::handle to) { self.rename_key_(to_key(from), to_key(to)); })
      .def("_update", [](const TensorDict& self, nb::handle source,
                         bool in_place) { self.update(EntrySource(source).value(), in_place); })
      .def("_update_", [](const TensorDict& self, nb::handle source) { self.update_(EntrySource(source).value()); })
      .def("_assign", [](const TensorDict& self, const TensorDict& source) { return wrap(self.assign(source)); })
      .def("_keys",
           [](const TensorDict& self, bool nested, bool leaves) {
             nb::list keys;
             for (const NestedKey& key : self.keys(nested, leaves)) keys.append(from_key(key));
             return keys;
           })
      .def("_values",
           [](const TensorDict& self, bool nested, bool leaves) { return to_python(self.values(nested, leaves)); })
      .def("_select", [](const TensorDict& self, nb::handle keys,
                         bool strict) { return wrap(self.select(to_keys(keys), strict)); })
      .def("_exclude", [](const TensorDict& self, nb::handle keys) { return wrap(self.exclude(to_keys(keys))); })
      .def("_flatten_keys", [](const TensorDict& self,
                               const nb::str& separator) { return wrap(self.flatten_keys(from_str(separator))); })
      .def("_unflatten_keys", [](const TensorDict& self,
                                 const nb::str& separator) { return wrap(self.unflatten_keys(from_str(separator))); })
      .def("has_cycle", &TensorDict::has_cycle)
      .def("find_cycle", [](const TensorDict& self) {
        const std::optional<NestedKey> path = self.find_cycle();
        return to_python(path ? Value(Tuple(Value(path->parts).items())) : Value());
      });
}

void bind_traits(Class& dicts) {
  const auto text = [&](const char* name, std::string (TensorDict::*get)() const,
                        void (TensorDict::*set)(const std::string&) const) {
    dicts.def_prop_rw(
        name, [get](const TensorDict& self) { return to_str((self.*get)()); },
        [set](const TensorDict& self, const nb::str& value) { (self.*set)(from_str(value)); });
  };
  text("_device", &TensorDict::device, &TensorDict::set_device);
  text("_class_name", &TensorDict::class_name, &TensorDict::set_class_name);
  dicts.def("_saved_path", [](const TensorDict& self) { return to_str(self.saved_path()); })
      .def_prop_rw(
          "_names", [](const TensorDict& self) { return to_python(self.names()); },
          [](const TensorDict& self, const nb::list& names) {
            std::vector<std::string> texts;
            for (const nb::handle name : names) texts.push_back(from_str(name));
            self.set_names(texts);
          })
      .def_prop_rw(
          "_batch_size", [](const TensorDict& self) { return to_python(self.batch_size()); },
          [](const TensorDict& self, nb::handle sizes) { self.set_batch_size(to_sizes(sizes)); })
      .def(
          "_auto_batch_size", [](const TensorDict& self, std::optional<int64_t> dims) { self.auto_batch_size_(dims); },
          "dims"_a.none())
      .def_prop_ro("tensordicts", [](const TensorDict& self) { return wrap_all(self.tensordicts()); })
      .def_prop_ro("stack_dim", &TensorDict::stack_dim)
      .def("_insert", &TensorDict::insert);
}

void bind_batch(Class& dicts) {
  using Sized = TensorDict (TensorDict::*)(const Dims&) const;
  constexpr std::pair<const char*, Sized> kSized[] = {{"_expand", &TensorDict::expand},
                                                      {"_reshape", &TensorDict::reshape},
                                                      {"_view", &TensorDict::view},
                                                      {"_permute", &TensorDict::permute}};
  for (const auto& [name, method] : kSized) {
    dicts.def(name, [method = method](const TensorDict& self, nb::handle sizes) {
      return wrap((self.*method)(to_sizes(sizes)));
    });
  }
  dicts
      .def(
          "sub_view", [](const TensorDict& self, nb::handle index) { return wrap(self.sub_view(to_indices(index))); },
          "index"_a.none())
      .def(
          "_squeeze", [](const TensorDict& self, std::optional<int64_t> dim) { return wrap(self.squeeze(dim)); },
          "dim"_a.none())
      .def("_unsqueeze", [](const TensorDict& self, int64_t dim) { return wrap(self.unsqueeze(dim)); })
      .def("_split",
           [](const TensorDict& self, nb::handle size, int64_t dim) {
             return wrap_all(PyIndex_Check(size.ptr()) != 0 ? self.split(to_sizes(size)[0], dim)
                                                            : self.split_with_sizes(to_sizes(size), dim));
           })
      .def("_chunk",
           [](const TensorDict& self, int64_t chunks, int64_t dim) { return wrap_all(self.chunk(chunks, dim)); })
      .def("_unbind", [](const TensorDict& self, int64_t dim) { return nb::tuple(wrap_all(self.unbind(dim))); })
      .def("_gather", [](const TensorDict& self, int64_t dim,
                         nb::handle index) { return wrap(self.gather(dim, to_tensor(index))); })
      .def("_masked_select",
           [](const TensorDict& self, nb::handle mask) { return wrap(self.masked_select(to_tensor(mask))); })
      .def("_masked_fill", [](const TensorDict& self, nb::handle mask, nb::handle value) {
        self.masked_fill_(to_tensor(mask), from_python(value));
      });
}

void bind_values(Class& dicts) {
  dicts
      .def(
          "_apply",
          [](const TensorDict& self, const nb::callable& function, nb::handle others, nb::handle batch, bool in_place,
             bool once) {
            return wrap(
                self.named_apply(to_function(function), to_dicts(others), {to_optional_sizes(batch), in_place, once}));
          },
          "fn"_a, "others"_a, "batch_size"_a.none(), "in_place"_a, "once"_a)
      .def("_map_stored",
           [](const TensorDict& self, const nb::callable& function) {
             const auto each = [&](const NestedKey&, const Dims&, std::span<const Tensor> x) {
               const nb::object result = function(to_python(x[0]));
               return result.is_none() ? Tensor() : to_tensor(result);
             };
             return wrap(self.named_apply(each, {}, {.once_per_tensor = true, .by_member = true}));
           })
      .def("_combine",
           [](const TensorDict& self, const nb::str& name, nb::handle other, bool reversed) {
             return wrap(self.combine(from_str(name), EntrySource(other).value(), reversed));
           })
      .def("_combine_",
           [](const TensorDict& self, const nb::str& name, nb::handle other) {
             return wrap(self.combine_(from_str(name), EntrySource(other).value()));
           })
      .def(
          "_reduce",
          [](const TensorDict& self, const nb::callable& function, nb::handle dims, bool keepdim) {
            const auto each = [&](std::span<const Tensor> x) { return to_tensor(function(to_python(x[0]))); };
            return wrap(self.reduce_with(each, to_optional_sizes(dims), keepdim));
          },
          "fn"_a, "dims"_a.none(), "keepdim"_a)
      .def("_clone", [](const TensorDict& self, bool recurse) { return wrap(self.clone(recurse)); })
      .def("_fill", [](const TensorDict& self, nb::handle key,
                       nb::handle value) { self.fill_(to_key(key), from_python(value)); })
      .def("__repr__", [](const TensorDict& self) { return to_str(to_string(self)); });
  using Test = bool (TensorDict::*)() const;
  constexpr std::pair<const char*, Test> kTests[] = {{"_all", &TensorDict::all},
                                                     {"_any", &TensorDict::any},
                                                     {"_is_empty", &TensorDict::is_empty},
                                                     {"_is_locked", &TensorDict::is_locked},
                                                     {"_is_memmap", &TensorDict::is_memmap},
                                                     {"_is_shared", &TensorDict::is_shared},
                                                     {"_is_contiguous", &TensorDict::is_contiguous},
                                                     {"_is_consolidated", &TensorDict::is_consolidated}};
  for (const auto& [name, test] : kTests) dicts.def(name, test);
  const auto plain = [&](const char* name, auto method) {
    dicts.def(name, [method](const TensorDict& self) { return wrap((self.*method)()); });
  };
  plain("_to_tensordict", &TensorDict::to_tensordict);
  plain("_contiguous", &TensorDict::contiguous);
  plain("_filter_non_tensor_data", &TensorDict::filter_non_tensor_data);
  plain("_filter_empty", &TensorDict::filter_empty_);
  plain("_zero", &TensorDict::zero_);
  plain("_lock", &TensorDict::lock_);
  plain("_unlock", &TensorDict::unlock_);
  plain("_share_memory", &TensorDict::share_memory_);
}

void bind_files(Class& dicts) {
  const auto on_path = [](auto function) {
    return [=](const TensorDict& self, nb::handle path) {
      return wrap(without_gil([&, file = from_path(path)] { return (self.*function)(file); }));
    };
  };
  dicts.def("_memmap", on_path(&TensorDict::memmap))
      .def("_memmap_", on_path(&TensorDict::memmap_))
      .def("_consolidate", on_path(&TensorDict::consolidate))
      .def_static("_load_memmap", [](nb::handle path) { return wrap(TensorDict::load_memmap(from_path(path))); })
      .def_static("_from_consolidated",
                  [](nb::handle path) { return wrap(TensorDict::from_consolidated(from_path(path))); });
}

}  // namespace

void bind_tensordict(nb::module_& extension) {
  Class dicts(extension, "TensorDict", nb::is_weak_referenceable(),
              "Nested dicts of tensors that share their leading dimensions. It may contain itself.");
  Identities<TensorDict>::watch(dicts);
  Identities<TensorDict>::make = make_object;
  dicts.def("__init__", construct, "source"_a = nb::none(), "batch_size"_a = nb::none(), "device"_a = nb::none(),
            "names"_a = nb::none(), "non_blocking"_a = nb::none(), "lock"_a = false, "kwargs"_a);
  bind_keys(dicts);
  bind_traits(dicts);
  bind_batch(dicts);
  bind_values(dicts);
  bind_files(dicts);
  extension.def("stack", [](nb::handle all, int64_t dim) { return wrap(stack(to_dicts(all), dim)); })
      .def("cat", [](nb::handle all, int64_t dim) { return wrap(cat(to_dicts(all), dim)); })
      .def(
          "lazy_stack", [](nb::handle all, int64_t dim) { return wrap(lazy_stack(to_dicts(all), dim)); },
          "tensordicts"_a, "dim"_a = 0)
      .def("pad", [](const TensorDict& dict, nb::handle amounts,
                     double value) { return wrap(pad(dict, to_sizes(amounts), value)); })
      .def(
          "assert_close",
          [](const TensorDict& a, const TensorDict& b, std::optional<double> rtol, std::optional<double> atol, bool nan,
             bool cycles) { assert_close(a, b, {rtol, atol, nan, cycles}); },
          "actual"_a, "expected"_a, "rtol"_a.none(), "atol"_a.none(), "equal_nan"_a, "same_cycles"_a);
}

}  // namespace rush::python
