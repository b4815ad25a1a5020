#include "formats/json.h"

#include <limits>

#include "io/fixtures.h"

namespace rush::io {
namespace {

using fixtures::Refused;

TEST(Json, KeepsTheOrderOfKeysAndTheTypesOfNumbers) {
  const Dict value{{"z", Dims{INT64_MIN, INT64_MAX}}, {"a", Dict{{"one", 1.0}, {"none", Value()}}}, {"m", true}};
  EXPECT_EQ(to_json(value), R"({"z":[-9223372036854775808,9223372036854775807],"a":{"one":1.0,"none":null},"m":true})");
  EXPECT_EQ(to_json(Dict{{"list", List()}, {"dict", Dict()}}), R"({"list":[],"dict":{}})");
}

TEST(Json, FloatsAndTextComeBackExactly) {
  using Double = std::numeric_limits<double>;
  for (const double number : {-0.0, 0.1, 1e16, 1e23, 1.0 / 3, Double::max(), Double::denorm_min()}) {
    EXPECT_EQ(repr(parse_json(to_json(number), "it")), repr(number));
  }
  std::string text = "é€𝑥";
  for (int c = 0; c < 0x80; ++c) text += static_cast<char>(c);
  EXPECT_EQ(parse_json(to_json(Dict{{text, text}}), "it")[text].string(), text);
}

TEST(Json, RefusesWhatWouldNotComeBack) {
  const auto writing = [](const Value& value) { return [=] { to_json(value); }; };
  EXPECT_THAT(writing(std::numeric_limits<double>::quiet_NaN()), Refused<UnsupportedError>("JSON can't hold"));
  EXPECT_THAT(writing(std::numeric_limits<double>::infinity()), Refused<UnsupportedError>("JSON can't hold"));
  EXPECT_THAT(writing("caf\xe9"), Refused<UnsupportedError>("isn't UTF-8"));
  EXPECT_THAT(writing(Dict{{"caf\xe9", 1}}), Refused<UnsupportedError>("isn't UTF-8"));
  const List cycle;
  cycle.edit().emplace_back(cycle);
  EXPECT_THAT(writing(cycle), Refused<UnsupportedError>("nested too deeply"));
  cycle.edit().clear();
}

}  // namespace
}  // namespace rush::io
