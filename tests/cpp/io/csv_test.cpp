#include "formats/csv.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "expect_error.h"

namespace rush::io {
namespace {

using testing::ElementsAre;

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  using namespace std::string_view_literals;
  for (const std::string_view text : {
           "1.5,-2\n3,4000"sv,
           "\xef\xbb\xbf"
           "1.5,-2\r\n3,4e3\r\n"sv,
           "a,b\r1.5, -2\r\r3, 4000\r"sv,
           "Readings, by day;\r\n;\r\nTaken in;2024\r\nfirst;\"second\nline\"\r\n1,5;-2\r\n\r\n3;4.000,0\r\n\r\n"sv,
           "Title,\n\"1,5\",\xe2\x88\x92"
           "2,\n+3,4000,\n"sv,
           "Title;\n;\n1,5;-2\n3;4\u00a0000\n"sv,
           "1.5\t-2\n3\t4\u202f000.0\n"sv,
           "sep=|\n1.5|-2\n3|\"4,000.0\"\n"sv,
           "\xff\xfe"
           "1\0,\0005\0\t\0-\0002\0\n\0003\0\t\0004\0e\0003\0"sv,
       }) {
    const Tensor table = read_csv(text, DType::Float32).samples;
    EXPECT_EQ(table.sizes(), (Dims{2, 2})) << text;
    EXPECT_THAT(table.to_vector<float>(), ElementsAre(1.5, -2, 3, 4000)) << text;
  }
}

TEST(Csv, DecodesUtf16InEitherByteOrder) {
  for (const bool is_big_endian : {false, true}) {
    const auto read = [&](const std::u16string& text) {
      std::string file;
      for (const char16_t unit : u"\ufeff" + text) {
        const auto high = static_cast<char>(unit >> 8);
        const auto low = static_cast<char>(unit);
        file += is_big_endian ? std::string{high, low} : std::string{low, high};
      }
      return read_csv(file, DType::Float32).samples.to_vector<float>();
    };
    EXPECT_THAT(read(u"温度\t𝑥\r\n1,5\t−2\r\n"), ElementsAre(1.5, -2));
    EXPECT_ERROR(read(u"1,2\n3,é𝑥\n"), "line 2, column 2: the string 'é𝑥' is not a number");
    EXPECT_ERROR(read(u"1,2\n\xd835"), "half of a surrogate pair");
    EXPECT_ERROR(read(u"\xdc65\n1,2"), "half of a surrogate pair");
  }
}

TEST(Csv, KeepsIntegersWhole) {
  EXPECT_THAT(read_csv("id\n9007199254740993\n", DType::Int64).samples.to_vector<int64_t>(),
              ElementsAre(9007199254740993));
  EXPECT_ERROR(read_csv("1,2.5\n", DType::Int64), "line 1, column 2: the string '2.5' is no int64");
  EXPECT_ERROR(read_csv("1\n300\n", DType::UInt8), "line 2, column 1: the string '300' doesn't fit uint8");
}

TEST(Csv, TruthValuesAreSamples) {
  const auto read = [](std::string_view text) { return read_csv(text, DType::Bool).samples.to_vector<int64_t>(); };
  EXPECT_THAT(read("a,b\nTrue,FALSE\n1,0\n"), ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(read("predicted,true\nfalse,true\n"), ElementsAre(0, 1));
}

TEST(Csv, ARowWithMissingValuesIsAnErrorWhereverItIs) {
  for (const std::string_view row :
       {",", "\"\",\"\"", "NA,NA", "<NA>,", "#DIV/0!,?", "12%,1 234", "1e999,-", "１,２"}) {
    for (const std::string_view table : {"{}\n1,2\n", "a,b\n{}\n1,2\n", "a,b\n1,2\n{}\n3,4\n", "a,b\n1,2\n{}\n"}) {
      const std::string text = fmt::format(fmt::runtime(table), row);
      const auto line = 1 + std::ranges::count(table.substr(0, table.find('{')), '\n');
      SCOPED_TRACE(text);
      EXPECT_ERROR(read_csv(text, DType::Float32), fmt::format("line {}", line));
    }
  }
  EXPECT_ERROR(read_csv("a\n1.5\n\"\"\n3.5\n", DType::Float32), "line 3: all its cells are empty");
  EXPECT_ERROR(read_csv("a\n1.5\n\n3.5\n", DType::Float32), "line 3: it is blank");
  EXPECT_ERROR(read_csv("a\r\n\r\n3.5\r\n", DType::Float32), "line 2: it is blank");
  EXPECT_EQ(read_csv("\n1.5\r\r\n3.5\r\r\n\n", DType::Float32).samples.sizes(), (Dims{2, 1}));
}

TEST(Csv, RemarksOnWhatIsOrMayBeAHeader) {
  using testing::HasSubstr;
  const auto remarks = [](std::string_view text) { return read_csv(text, DType::Float32).remarks; };
  EXPECT_THAT(remarks("1,2\n3,4\n"), ElementsAre());
  EXPECT_THAT(remarks("1,2,\n3,4,\n"), ElementsAre(HasSubstr("not taken as a column")));
  EXPECT_THAT(
      remarks("Title\n\n,,,\na,b,c,d\n0,1,2,3\n4,5,6,7\n"),
      ElementsAre(testing::EndsWith("\n  line 1: 'Title'\n  line 3: empty cells\n  line 4: 'a', 'b', 'c', ...")));
  for (const std::string_view text : {"0\n0.5\n", "0,1\n0.5,1.5\n", "0,1,2\n101,2054,102\n"})
    EXPECT_THAT(remarks(text), ElementsAre(HasSubstr("line 1 is taken as a sample")));
}

TEST(Csv, NamesTheCellThatIsWrongOrAmbiguous) {
  const auto read = [](std::string_view text) { return read_csv(text, DType::Float32); };
  EXPECT_ERROR(read("a;b\n\n2;1.234\n"), "line 3, column 2: the string '1.234' may have decimals or thousands");
  EXPECT_ERROR(read("1,5;2.5\n"), "line 1, column 2: the string '2.5' doesn't have the decimal mark ','");
  EXPECT_ERROR(read("x\n1,5\n2,25\n"), "line 2, column 1");
  EXPECT_ERROR(read("0,1,2\n0.5,1,2\n"), "header of the columns' numbers");
  EXPECT_ERROR(read(",a\n0,1.5\n"), "line 1, column 1: the empty cell may head the rows' numbers");
  EXPECT_ERROR(read("1,x,3\n4,5,6\n"), "line 1, column 2: the string 'x' is not a number");
  EXPECT_ERROR(read("a,b\nNA,#N/A\n1,2\n"), "line 2, column 1: the string 'NA' is not a number");
  EXPECT_ERROR(read("1,2\n3\n"), "line 2, column 2: the empty cell is not a number");
  EXPECT_ERROR(read("1,2\n3,4,5\n"), "line 2, column 3");
  EXPECT_ERROR(read("a,b\n1,5,2,5\n"), "the header names 2 columns, but line 2 has 4");
  EXPECT_ERROR(read("1\n\"2\n"), "line 2, column 1: a quotation mark is never closed");
  EXPECT_ERROR(read("a,b\n"), "no row of numbers");
}

}  // namespace
}  // namespace rush::io
