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

void construct(nb::pointer_and_handle<TensorDict> self, nb::handle source, nb::handle batch_size, nb::handle device) {
  if (!device.is_none() && from_str(nb::str(device)) != "cpu") throw UnsupportedError("a TensorDict lives on the CPU");
  new (self.p) TensorDict(from_source(source, batch_size));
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

TensorDict::Function to_function(const nb::callable& function) {
  return [&function](std::span<const Tensor> tensors) {
    const nb::object result = function(*to_python(List(std::vector<Value>(tensors.begin(), tensors.end()))));
    return result.is_none() ? Tensor() : to_tensor(result);
  };
}

void bind_keys(Class& dicts) {
  dicts.def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a.none())
      .def("__contains__", [](const TensorDict& self, nb::handle key) { return self.contains(to_key(key)); })
      .def("del_", [](const TensorDict& self, nb::handle key) { return wrap(self.del_(to_key(key))); })
      .def(
          "set_",
          [](const TensorDict& self, nb::handle key, nb::handle value) {
            return wrap(self.set_(to_key(key), EntrySource(value).value()));
          },
          "key"_a, "value"_a.none())
      .def("_rename",
           [](const TensorDict& self, nb::handle from, nb::handle to) { self.rename_key_(to_key(from), to_key(to)); })
      .def("_update", [](const TensorDict& self, nb::handle source,
                         bool in_place) { self.update(EntrySource(source).value(), in_place); })
      .def("update_",
           [](const TensorDict& self, nb::handle source) { return wrap(self.update_(EntrySource(source).value())); })
      .def(
          "keys",
          [](const TensorDict& self, bool nested, bool leaves) {
            nb::list keys;
            for (const NestedKey& key : self.keys(nested, leaves)) keys.append(from_key(key));
            return keys;
          },
          "include_nested"_a = false, "leaves_only"_a = false)
      .def(
          "values",
          [](const TensorDict& self, bool nested, bool leaves) { return to_python(self.values(nested, leaves)); },
          "include_nested"_a = false, "leaves_only"_a = false)
      .def("_select", [](const TensorDict& self, nb::handle keys,
                         bool strict) { return wrap(self.select(to_keys(keys), strict)); })
      .def("_exclude", [](const TensorDict& self, nb::handle keys) { return wrap(self.exclude(to_keys(keys))); })
      .def(
          "flatten_keys",
          [](const TensorDict& self, const nb::str& separator) { return wrap(self.flatten_keys(from_str(separator))); },
          "separator"_a = ".")
      .def(
          "unflatten_keys",
          [](const TensorDict& self, const nb::str& separator) {
            return wrap(self.unflatten_keys(from_str(separator)));
          },
          "separator"_a = ".")
      .def("has_cycle", &TensorDict::has_cycle)
      .def("find_cycle", [](const TensorDict& self) {
        const std::optional<NestedKey> path = self.find_cycle();
        return to_python(path ? Value(Tuple(Value(path->parts).items())) : Value());
      });
}

void bind_batch(Class& dicts) {
  using Sized = TensorDict (TensorDict::*)(const Dims&) const;
  constexpr std::pair<const char*, Sized> kSized[] = {{"expand", &TensorDict::expand},
                                                      {"reshape", &TensorDict::reshape},
                                                      {"view", &TensorDict::view},
                                                      {"permute", &TensorDict::permute}};
  for (const auto& [name, method] : kSized) {
    dicts.def(name, [method = method](const TensorDict& self, const nb::args& sizes) {
      return wrap((self.*method)(to_sizes(sizes.size() == 1 ? nb::handle(sizes[0]) : nb::handle(sizes))));
    });
  }
  dicts
      .def_prop_rw(
          "batch_size", [](const TensorDict& self) { return nb::tuple(to_python(self.batch_size())); },
          [](const TensorDict& self, nb::handle sizes) { self.set_batch_size(to_sizes(sizes)); })
      .def(
          "sub_view", [](const TensorDict& self, nb::handle index) { return wrap(self.sub_view(to_indices(index))); },
          "index"_a.none())
      .def(
          "squeeze", [](const TensorDict& self, std::optional<int64_t> dim) { return wrap(self.squeeze(dim)); },
          "dim"_a = nb::none())
      .def(
          "unsqueeze", [](const TensorDict& self, int64_t dim) { return wrap(self.unsqueeze(dim)); }, "dim"_a)
      .def(
          "split",
          [](const TensorDict& self, nb::handle size, int64_t dim) {
            return wrap_all(PyIndex_Check(size.ptr()) != 0 ? self.split(to_sizes(size)[0], dim)
                                                           : self.split_with_sizes(to_sizes(size), dim));
          },
          "split_size"_a, "dim"_a = 0)
      .def(
          "chunk",
          [](const TensorDict& self, int64_t chunks, int64_t dim) {
            return nb::tuple(wrap_all(self.chunk(chunks, dim)));
          },
          "chunks"_a, "dim"_a = 0)
      .def(
          "unbind", [](const TensorDict& self, int64_t dim) { return nb::tuple(wrap_all(self.unbind(dim))); },
          "dim"_a = 0)
      .def(
          "gather",
          [](const TensorDict& self, int64_t dim, nb::handle index) {
            return wrap(self.gather(dim, to_tensor(index)));
          },
          "dim"_a, "index"_a)
      .def(
          "masked_select",
          [](const TensorDict& self, nb::handle mask) { return wrap(self.masked_select(to_tensor(mask))); }, "mask"_a)
      .def(
          "masked_fill_",
          [](const TensorDict& self, nb::handle mask, nb::handle value) {
            return wrap(self.masked_fill_(to_tensor(mask), from_python(value)));
          },
          "mask"_a, "value"_a)
      .def_prop_ro("tensordicts", [](const TensorDict& self) { return wrap_all(self.tensordicts()); });
}

void bind_values(Class& dicts) {
  dicts
      .def(
          "_apply",
          [](const TensorDict& self, const nb::callable& function, nb::handle others, nb::handle batch) {
            return wrap(self.apply(to_function(function), to_dicts(others),
                                   batch.is_none() ? std::nullopt : std::optional(to_sizes(batch))));
          },
          "fn"_a, "others"_a, "batch_size"_a.none())
      .def("apply_", [](const TensorDict& self, const nb::callable& function,
                        const nb::args& others) { return wrap(self.apply_(to_function(function), to_dicts(others))); })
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
          [](const TensorDict& self, const nb::str& name, std::optional<int64_t> dim, bool keepdim) {
            return wrap(self.reduce(from_str(name), dim, keepdim));
          },
          "name"_a, "dim"_a.none(), "keepdim"_a)
      .def(
          "clone", [](const TensorDict& self, bool recurse) { return wrap(self.clone(recurse)); }, "recurse"_a = true)
      .def("_to", [](const TensorDict& self, nb::handle dtype) { return wrap(self.to(to_dtype(dtype))); })
      .def("fill_", [](const TensorDict& self, nb::handle key,
                       nb::handle value) { return wrap(self.fill_(to_key(key), from_python(value))); })
      .def("is_contiguous", &TensorDict::is_contiguous)
      .def("_all", &TensorDict::all)
      .def("_any", &TensorDict::any)
      .def_prop_ro("is_locked", &TensorDict::is_locked)
      .def("is_memmap", &TensorDict::is_memmap)
      .def("is_shared", &TensorDict::is_shared)
      .def("__repr__", [](const TensorDict& self) { return to_str(to_string(self)); });
  const auto plain = [&](const char* name, auto method) {
    dicts.def(name, [method](const TensorDict& self) { return wrap((self.*method)()); });
  };
  plain("to_tensordict", &TensorDict::to_tensordict);
  plain("contiguous", &TensorDict::contiguous);
  plain("zero_", &TensorDict::zero_);
  plain("lock_", &TensorDict::lock_);
  plain("unlock_", &TensorDict::unlock_);
  plain("share_memory_", &TensorDict::share_memory_);
}

void bind_files(Class& dicts) {
  const auto on_path = [](auto function) {
    return [=](const TensorDict& self, nb::handle path) {
      return wrap(without_gil([&, file = from_path(path)] { return (self.*function)(file); }));
    };
  };
  dicts.def("memmap", on_path(&TensorDict::memmap), "prefix"_a)
      .def("memmap_", on_path(&TensorDict::memmap_), "prefix"_a)
      .def("consolidate", on_path(&TensorDict::consolidate), "filename"_a = "")
      .def_static(
          "load_memmap", [](nb::handle path) { return wrap(TensorDict::load_memmap(from_path(path))); }, "prefix"_a)
      .def_static(
          "from_consolidated", [](nb::handle path) { return wrap(TensorDict::from_consolidated(from_path(path))); },
          "filename"_a);
}

}  // namespace

void bind_tensordict(nb::module_& extension) {
  Class dicts(extension, "TensorDict", nb::is_final(), nb::is_weak_referenceable(),
              "Nested dicts of tensors that share their leading dimensions. It may contain itself.");
  Identities<TensorDict>::watch(dicts);
  dicts.def("__init__", construct, "source"_a = nb::none(), "batch_size"_a = nb::none(), "device"_a = nb::none());
  bind_keys(dicts);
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
