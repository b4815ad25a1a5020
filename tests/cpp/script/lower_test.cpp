#include <thread>

#include "io/fixtures.h"
#include "program/source/library.h"

namespace rush::scripting {
namespace {

using fixtures::Refused;
using testing::HasSubstr;
using testing::Not;

Library::Reader one_file(std::string source) {
  return [source = std::move(source)](const std::string& file) {
    return file == "__torch__.py" ? std::optional(source) : std::nullopt;
  };
}

/// The graph of the function `f`.
std::string lowered(const std::string& source, int64_t version = Library::kLatestVersion) {
  Library library(one_file(source), version);
  library.set_constants({"first"});
  return "\n" + to_string(library.function_named("__torch__.f").graph());
}

std::string returning(const std::string& expression, int64_t version = Library::kLatestVersion) {
  return lowered("def f(x):\n  return " + expression, version);
}

TEST(Lower, NamesOperatorsAsTorchScriptDoes) {
  EXPECT_THAT(returning("torch.add(x, x, alpha=x)"), HasSubstr("aten::add(%0, %0, alpha=%0)"));
  EXPECT_THAT(returning("ops.torchvision.nms(x)"), HasSubstr("torchvision::nms(%0)"));
  EXPECT_THAT(returning("int(x)"), HasSubstr("aten::Int(%0)"));
  EXPECT_THAT(returning("annotate(number, x)"), HasSubstr("aten::ScalarImplicit(%0)"));
  EXPECT_THAT(returning("annotate(List[int], x.tolist())"), HasSubstr("aten::tolist(%0)"));
  EXPECT_THAT(returning("(x)[x]"), HasSubstr("aten::__getitem__(%0, %0)"));
  EXPECT_THAT(returning("(x)[1:2]"), HasSubstr("aten::slice(%0, %1, %2, %3)"));
  EXPECT_THAT(returning("getattr(x, \"a/b\")"), HasSubstr("get a/b(%0)"));
  EXPECT_THAT(returning("isinstance(x, (tuple, List[int]))"), HasSubstr("is Union[tuple, List[int]](%0)"));
  EXPECT_EQ(returning("unchecked_cast(int, annotate(Optional[int], x))"), "\nblock(%0):\n  -> (%0)\n");
}

TEST(Lower, KeepsOldMeanings) {
  EXPECT_THAT(returning("torch.div(x, x)", 3), HasSubstr("legacy::div("));
  EXPECT_THAT(returning("torch.div(x, x)", 4), HasSubstr("aten::div("));
  EXPECT_THAT(returning("torch.full(x, x)", 4), HasSubstr("legacy::full("));
  EXPECT_THAT(returning("torch.full(x, x)", 5), HasSubstr("aten::full("));
}

TEST(Lower, ReadsConstants) {
  EXPECT_THAT(returning("-inf"), HasSubstr("%1 = -inf\n"));
  EXPECT_THAT(returning("1.-2.j"), HasSubstr("%1 = " + repr(std::complex(1., -2.)) + "\n"));
  EXPECT_THAT(returning("CONSTANTS.c0"), HasSubstr("%1 = 'first'\n"));
  EXPECT_THAT([] { returning("CONSTANTS.c1"); }, Refused("the archive has 1 constants"));
  EXPECT_THAT(lowered("class E(Enum):\n  A = 3\ndef f():\n  return __torch__.E.A"), HasSubstr("E(name='A', value=3)"));
}

TEST(Lower, MergesOnlyWhatIsUsedAfterABranch) {
  EXPECT_EQ(lowered(R"(
def f(c, a, b):
  if c:
    a, b = b, a
  else:
    pass
  return a
)"),
            R"(
block(%0, %1, %2):
  %3 = if(%0)
    block():
      -> (%2)
    block():
      -> (%1)
  -> (%3)
)");
}

TEST(Lower, CarriesVariablesThroughLoops) {
  EXPECT_EQ(lowered(R"(
def f(go):
  while go:
    local = torch.step(go)
    go = local
  return go
)"),
            R"(
block(%0):
  %1 = 9223372036854775807
  %5 = loop(%1, %0, %0)
    block(%2, %3):
      %4 = aten::step(%3)
      -> (%4, %4)
  -> (%5)
)");
}

TEST(Lower, RunsForkedFunctionsInPlace) {
  EXPECT_EQ(lowered(R"(
def f(x):
  def __forked_function():
    x = torch.neg(x)
    return x
  y = fork(__forked_function)
  return (x, torch.wait(y))
)"),
            R"(
block(%0):
  %1 = aten::neg(%0)
  %2 = aten::wait(%1)
  %3 = tuple(%0, %2)
  -> (%3)
)");
  EXPECT_THAT([] { lowered("def f():\n  def g():\n    return fork(g)\n  return fork(g)"); }, Refused("fork"));
}

TEST(Lower, RaisesAndDeletes) {
  const std::string graph = lowered("def f(x):\n  del x[x]\n  raise ValueError(x)");
  EXPECT_THAT(graph, HasSubstr("aten::Delete(%0, %0)"));
  EXPECT_THAT(graph, HasSubstr("%2 = 'builtins.ValueError'\n  %3 = prim::RaiseException(%0, %2)"));
}

TEST(Lower, CallsFunctionsThroughShortNames) {
  const std::string graph = lowered("def f(x):\n  _0 = __torch__.f\n  return _0(x, )");
  EXPECT_THAT(graph, HasSubstr("%1 = call f(%0)"));
  EXPECT_THAT(graph, Not(HasSubstr("get")));
}

TEST(Lower, SaysWhereItFails) {
  EXPECT_THAT([] { lowered("def f(c):\n  if c:\n    a = 1\n  return a"); },
              Refused("'a' has no value here\n  in the source of f (__torch__.py:4)"));
  EXPECT_THAT([] { returning("__torch__.other.g(x)"); }, Refused("doesn't define __torch__.other.g"));
  EXPECT_THAT([] { returning("open(x)"); }, Refused<UnsupportedError>("the function open is unknown"));
  EXPECT_THAT([] { lowered("def f(c):\n  while c:\n    break"); }, Refused<UnsupportedError>("no such statement"));
}

TEST(Library, DeclaresClasses) {
  Library library(one_file(R"(op_version_set = 1
import __torch__.other
class M(Module):
  __parameters__ = ["w", ]
  __buffers__ = ["b", ]
  __forward_hooks__ = ["hook", ]
  __annotations__ = []
  w : Tensor
  b : Optional[Tensor]
  __annotations__["0"] = __torch__.P
  size : Final[Tuple[int, float]] = (1, inf)
  def forward(self: __torch__.M,
    x: Dict[str, Tensor],
    k: float=1) -> Tuple[()]:
    return never_lowered
  def hook(self: __torch__.M) -> None:
    return None
class P(NamedTuple):
  a : int
)"));
  const std::shared_ptr<const ir::Class> cls = library.class_named("__torch__.M");
  EXPECT_TRUE(cls->is_module);
  EXPECT_EQ(cls->fields().at(0).role, ir::Field::Role::Parameter);
  EXPECT_EQ(cls->fields().at(1).role, ir::Field::Role::Buffer);
  EXPECT_EQ(cls->fields().at(cls->find_field("0").value()).type.names->fields.at(0), "a");
  EXPECT_EQ(repr(cls->constants.at("size")), "(1, inf)");
  ASSERT_EQ(cls->methods.size(), 1);
  EXPECT_EQ(to_string(cls->methods[0]->signature()), "forward(x: Dict[str, Tensor], k: float = 1.0) -> Tuple[]");
  EXPECT_EQ(cls->hooks.at(0)->qualified_name(), "M.hook");
}

TEST(Library, RefusesEndlessAndHugeTypes) {
  EXPECT_THAT([] { lowered("class P(NamedTuple):\n  a : __torch__.P\ndef f(p: __torch__.P):\n  pass"); },
              Refused("contains itself"));
  std::string source = "def f(p: __torch__.P0):\n  pass\nclass P60(NamedTuple):\n  a : int\n";
  for (int i = 0; i < 60; ++i) {
    source += fmt::format("class P{0}(NamedTuple):\n  a : __torch__.P{1}\n  b : __torch__.P{1}\n", i, i + 1);
  }
  EXPECT_THAT([&] { lowered(source); }, Refused("a type has more than"));
}

TEST(Library, GivesEveryThreadTheSameFunction) {
  Library library(one_file("def f(x):\n  return __torch__.g(x)\ndef g(x):\n  return __torch__.f(x)"));
  std::vector<const ir::Function*> callees(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(callees.size());
    for (const ir::Function*& callee : callees) {
      threads.emplace_back([&] { callee = library.function_named("__torch__.f").graph().body.nodes.at(0).function; });
    }
  }
  EXPECT_THAT(callees, testing::Each(&library.function_named("__torch__.g")));
}

}  // namespace
}  // namespace rush::scripting
