#include "formats/pickle.h"

#include "formats/torch_archive.h"
#include "io/fixtures.h"

namespace rush::io {
namespace {

using namespace fixtures;
using namespace pickled;
using namespace std::string_literals;
using testing::ElementsAre;

Value read(const std::string& value) {
  const std::string pickle = whole(value);
  Cursor cursor(pickle, "the pickle");
  return unpickle(cursor);
}

// Opcodes. The first two name the same place in the memo.
constexpr const char* kKeep = "q\x01";
constexpr const char* kRecall = "h\x01";
constexpr const char* kAppend = "a";

/// With the storage "0", which holds 1 to 4.
Value read_with_storage(const std::string& value, const std::string& order = "little") {
  const std::string numbers =
      order == "big" ? "\x3f\x80\0\0\x40\0\0\0\x40\x40\0\0\x40\x80\0\0"s : pack(1.F, 2.F, 3.F, 4.F);
  const std::string zip = zip_of({{"m/data.pkl", whole(value)}, {"m/data/0", numbers}, {"m/byteorder", order}});
  return TorchArchive(Bytes::copy_of(zip), "a test").unpickle("data");
}

TEST(Pickle, ReadsScalarsAndContainers) {
  EXPECT_EQ(repr(read(list("N\x88\x89K\xffM\x01\x02" + integer(-5) + "G\xbf\xf8\0\0\0\0\0\0"s + text("é")))),
            "[None, True, False, 255, 513, -5, -1.5, 'é']");
  EXPECT_EQ(repr(read(dict(text("a") + ")" + integer(1) + "NN\x86"))), "{'a': (), 1: (None, None)}");
}

TEST(Pickle, ReadsLongIntegers) {
  EXPECT_EQ(read("\x8a\0"s).to_int(), 0);
  EXPECT_EQ(read("\x8a\x02\0\xff"s).to_int(), -256);
  EXPECT_EQ(read("\x8a\x06\0\0\0\0\0\x01"s).to_int(), int64_t{1} << 40);
  EXPECT_THAT([] { read("\x8a\x09\0\0\0\0\0\0\0\0\x01"s); }, Refused<UnsupportedError>("past 64 bits"));
}

TEST(Pickle, BuildsWhatIsOnTheAllowList) {
  EXPECT_EQ(read(call(global("torch", "device"), text("cuda") + integer(1))).device().name, "cuda:1");
  EXPECT_EQ(read(call(global("__builtin__", "complex"), integer(1) + integer(2))).to_complex(), std::complex(1., 2.));
  EXPECT_EQ(repr(read(call(global("torch.jit._pickle", "build_intlist"), list(integer(7))))), "[7]");
  EXPECT_EQ(repr(read(call(global("collections", "OrderedDict"), "") + text("k") + "Ns")), "{'k': None}");
  EXPECT_EQ(read(call(global("_codecs", "encode"), text("aÿ") + text("latin1"))).string(), "a\xff");
  EXPECT_EQ(read(global("torch", "bfloat16")).to_int(), 15);
}

TEST(Pickle, RefusesBytesThatAreNotLatin1) {
  const auto encoding = [](const std::string& bytes) {
    return [=] { read(call(global("_codecs", "encode"), text(bytes) + text("latin1"))); };
  };
  EXPECT_THAT(encoding("€"), Refused("U+20AC, which Latin-1 lacks"));
  EXPECT_THAT(encoding("a\xc3"), Refused("isn't UTF-8"));
}

TEST(Pickle, RefusesOtherGlobalsByName) {
  EXPECT_THAT([] { read(call(global("os", "getcwd"), "")); }, Refused<UnsupportedError>("names os.getcwd"));
  EXPECT_THAT([] { read(text("os") + text("getcwd") + "\x93"); }, Refused<UnsupportedError>("names os.getcwd"));
  EXPECT_THAT([] { read(global("__torch__", "Net")); }, Refused<UnsupportedError>("names __torch__.Net"));
  EXPECT_THAT([] { read(call(text("torch.Size"), ")")); }, Refused("other than a class or a function is called"));
}

TEST(Pickle, KeepsWhatWasShared) {
  const Value lists = read(tuple(list("") + kKeep + "N" + kAppend + kRecall));
  EXPECT_EQ(lists[0].identity(), lists[1].identity());

  const Value tensors = read_with_storage(tuple(tensor("0", 4) + kKeep + kRecall + tensor("0", 2, 1, 2)));
  EXPECT_EQ(tensors[0].identity(), tensors[1].identity());
  EXPECT_EQ(tensors[0].tensor().storage(), tensors[2].tensor().storage());
  EXPECT_THAT(tensors[2].tensor().to_vector<float>(), ElementsAre(2, 4));
}

TEST(Pickle, SwapsBigEndianStorages) {
  EXPECT_THAT(read_with_storage(tensor("0", 4), "big").tensor().to_vector<float>(), ElementsAre(1, 2, 3, 4));
}

TEST(Pickle, KeepsTensorsInsideTheirStorage) {
  EXPECT_THAT([] { read_with_storage(tensor("0", 5)); }, Refused<Error>("outside its storage of 4"));
  EXPECT_THAT([] { read_with_storage(tensor("0", 1, -1)); }, Refused<Error>("outside its storage"));
  EXPECT_THROW(read_with_storage(tensor("0", 2, 0, -1)), Error);
  EXPECT_THAT([] { read_with_storage(tensor("1", 1)); }, Refused("record data/1 is missing"));
}

TEST(Pickle, RefusesCycles) {
  const auto refused = Refused<UnsupportedError>("holds itself");
  const std::string same_list = call(global("torch.jit._pickle", "build_intlist"), kRecall);
  EXPECT_THAT([] { read(list("") + kKeep + kRecall + kAppend); }, refused);
  EXPECT_THAT([] { read(list("") + kKeep + "]" + kRecall + kAppend + kAppend); }, refused);
  EXPECT_THAT([&] { read(list("") + kKeep + same_list + kRecall + kAppend); }, refused);
}

TEST(Pickle, BoundsNestingAndUnfolding) {
  EXPECT_THAT([] { read(std::string(100000, ']') + std::string(99999, 'a')); }, Refused("past the limit nesting=256"));
  std::string doubling = "N";
  for (int i = 0; i < 100; ++i) doubling += "q\x01h\x01\x86";
  EXPECT_THAT([&] { read(doubling); }, Refused("unfolds to too many values"));
}

TEST(Pickle, RefusesDamage) {
  EXPECT_THAT([] { read(""); }, Refused("the stack is empty"));
  EXPECT_THAT([] { read("N(\x85"); }, Refused("the stack is empty"));
  EXPECT_THAT([] { read("t"); }, Refused("a mark is missing"));
  EXPECT_THAT([] { read("h\x07"); }, Refused("an unknown value is recalled"));
  EXPECT_THAT([] { read(dict("N")); }, Refused("a key has no value"));
  EXPECT_THAT([] { read("X\xff\xff\xff\xff"); }, Refused("4294967295 bytes are needed"));
  EXPECT_THAT([] { read("i"); }, Refused("unsupported opcode 0x69"));
}

}  // namespace
}  // namespace rush::io
