#include "core/format.h"
#include "io/fixtures.h"
#include "program/source/ast.h"

namespace rush::scripting {
namespace {

using fixtures::Refused;

/// The tree in prefix form, such as "(+ a (* b 2))".
std::string show(const Expr& expr) {
  constexpr std::string_view kHeads[] = {"",     "",     "...", ".", "index", "slice", "call", "=",    "*",  "tuple",
                                         "list", "dict", "",    "",  "",      "link",  "if",   "each", "for"};
  if (expr.kind == Expr::Kind::Literal) return repr(expr.value);
  const std::string head = fmt::format("{}{}", kHeads[static_cast<int>(expr.kind)], expr.text);
  return expr.operands.empty() ? head : fmt::format("({} {})", head, join(expr.operands, show, " "));
}

std::string tree(std::string_view source) { return show(*parse(source, "t.py").at(0).value); }
Value literal(std::string_view source) { return parse(source, "t.py").at(0).value->value; }

auto parsing(std::string source) {
  return [source = std::move(source)] { parse(source, "t.py"); };
}

TEST(Parse, FollowsPythonsPrecedence) {
  EXPECT_EQ(tree("a + b * c - d"), "(- (+ a (* b c)) d)");
  EXPECT_EQ(tree("-2 ** -b ** c"), "(- (** 2 (- (** b c))))");
  EXPECT_EQ(tree("not a == b and c or d"), "(or (and (not (== a b)) c) d)");
  EXPECT_EQ(tree("a | b ^ c & d << 1"), "(| a (^ b (& c (<< d 1))))");
  EXPECT_EQ(tree("a if b else c if d else e"), "(if a b (if c d e))");
  EXPECT_EQ(tree("a is not None, b not in c"), "(tuple (is not a None) (not in b c))");
}

TEST(Parse, TellsAChainFromAComparisonOfAComparison) {
  EXPECT_EQ(tree("a < b <= c"), "(<= (link< a b) c)");
  EXPECT_EQ(tree("(a < b) <= c"), "(<= (< a b) c)");
}

TEST(Parse, ReadsTrailersAndDisplays) {
  EXPECT_EQ(tree("(a).f(x, *y, k=1, )"), "(call (.f a) x (* y) (=k 1))");
  EXPECT_EQ(tree("x[1:, ..., ::2, :]"),
            "(index x (tuple (slice 1 None None) ... (slice None None 2) (slice None None None)))");
  EXPECT_EQ(tree("((), (a,), [], {1: b,})"), "(tuple tuple (tuple a) list (dict 1 b))");
  EXPECT_EQ(tree("[a for a, b in c if d]"), "(each (list a) (for (tuple a b) c) d)");
  EXPECT_EQ(tree("{k: 1 for k in c}"), "(each (dict k 1) (for k c))");
}

TEST(Parse, ReadsNumbers) {
  EXPECT_EQ(tree("[1., .5, 1e-05, 1_000, 0xfE, 0b11]"), "(list 1.0 0.5 1e-05 1000 254 3)");
  EXPECT_EQ(literal("-9223372036854775808").to_int(), INT64_MIN);
  EXPECT_EQ(literal("4.9406564584124654e-324").to_float(), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(literal("2.j").to_complex(), std::complex(0., 2.));
  EXPECT_THAT(parsing("9223372036854775808"), Refused("fits in 64 bits"));
}

TEST(Parse, ReadsStrings) {
  EXPECT_EQ(literal(R"("a\n\'\"\\" 'b')").string(), "a\n'\"\\b");
  EXPECT_EQ(literal(R"("\303\251 \xe9 \u20ac \q")").string(), "é é € \\q");
  EXPECT_EQ(literal(R"("\U0001d465 \ud800")").string(), "𝑥 \xed\xa0\x80");
  EXPECT_EQ(literal(R"(r"\n" "")").string(), "\\n");
  EXPECT_EQ(literal("'''a'\r\nb'''").string(), "a'\nb");
  EXPECT_THAT(parsing(R"("\x4")"), Refused("malformed escape"));
}

TEST(Parse, ReadsStatements) {
  const std::vector<Stmt> file = parse(R"(import torch
@torch.jit.export
def f(a: int = 1, *, b) -> None:
  a = b = 2; a += 1
  if a: pass
  elif b: return
  else:
    with c as d, e: assert a, "no"
)",
                                       "t.py");
  const Stmt& def = file.at(1);
  EXPECT_EQ(dotted_name(def.decorators.at(0)), "torch.jit.export");
  EXPECT_EQ(show(*def.parameters.at(0).default_value), "1");
  EXPECT_TRUE(def.parameters.at(1).keyword_only);
  EXPECT_EQ(def.body.at(0).targets.size(), 2);
  EXPECT_EQ(def.body.at(1).name, "+=");
  const Stmt& innermost = def.body.at(2).otherwise.at(0).otherwise.at(0).body.at(0).body.at(0);
  EXPECT_EQ(innermost.kind, Stmt::Kind::Assert);
  EXPECT_EQ(innermost.line, 8);
}

TEST(Parse, TakesSourceAsEditorsSaveIt) {
  const std::vector<Stmt> file = parse("\xef\xbb\xbfif é:\r\n\r\n  # note\r\n\tx = (1,\r\n2) + \\\r\n3\r\n\ty", "t.py");
  EXPECT_EQ(file.at(0).value->text, "é");
  EXPECT_EQ(file.at(0).body.at(1).line, 7);
}

TEST(Parse, ChecksTheBodiesOfAnOutlineAndReadsThemLater) {
  const std::vector<Stmt> file = parse_outline(
      "class A:\r\n\tdef f(self,\r\n x):\r\n\t\tif x:\r\n\t\t\ty = '''\nz'''\r\n\t\treturn y\r\n\tdef g(self): pass",
      "t.py");
  const std::vector<Stmt>& methods = file.at(0).body;
  EXPECT_TRUE(methods.at(0).body.empty());
  const std::vector<Stmt> body = parse_body(methods[0], "t.py");
  ASSERT_EQ(body.size(), 2);
  EXPECT_EQ(body[0].body.at(0).value->value.string(), "\nz");
  EXPECT_EQ(body[1].line, 7);
  EXPECT_EQ(parse_body(methods.at(1), "t.py").at(0).kind, Stmt::Kind::Pass);
  EXPECT_THAT([] { parse_outline("def f():\n  a = )", "t.py"); },
              Refused("expected an expression, but found ')' (t.py:2)"));
}

TEST(Parse, LetsAttributesBeNamedLikeKeywords) {
  EXPECT_EQ(parse("class A:\n  lambda : float\n  del : int\n  from : int\n", "t.py").at(0).body.size(), 3);
}

TEST(Parse, SaysWhereTheSyntaxBreaks) {
  EXPECT_THAT(parsing("a = 1\nb = )"), Refused("expected an expression, but found ')' (t.py:2)"));
  EXPECT_THAT(parsing("if a:\nb"), Refused("expected an indented block"));
  EXPECT_THAT(parsing("if a:\n    b\n  c"), Refused("matches no outer block (t.py:3)"));
  EXPECT_THAT(parsing("a = 'b\nc'"), Refused("never closed (t.py:1)"));
  EXPECT_THAT(parsing("a = $"), Refused("0x24 has no meaning"));
  EXPECT_THAT(parsing("f(a"), Refused("expected ')'"));
}

TEST(Parse, BoundsEveryKindOfNesting) {
  for (const std::string_view piece : {"(", "[", "-", "not ", "a + ", "a.", "a if b else ", "a ** ", "f(k="}) {
    std::string source;
    for (int i = 0; i < 5000; ++i) source += piece;
    EXPECT_THAT(parsing(source + "a"), Refused("nested too deeply")) << piece;
  }
  std::string chain = "if a: pass\n";
  for (int i = 0; i < 5000; ++i) chain += "elif a: pass\n";
  EXPECT_THAT(parsing(chain), Refused("nested too deeply"));
}

}  // namespace
}  // namespace rush::scripting
