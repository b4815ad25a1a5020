#include <zlib.h>

#include "formats/zip_format.h"
#include "formats/zip_reader.h"
#include "io/fixtures.h"
#include "kernels/checksum.h"

namespace rush::io {
namespace {

using namespace fixtures;

std::string read_entry(std::string_view archive, std::string_view name) {
  const ZipReader zip(Bytes::copy_of(archive));
  const ZipReader::Entry* entry = zip.find(name);
  check(entry != nullptr, "no entry {}", name);
  return std::string(zip.read(*entry).view());
}

/// A plain 32-bit archive of one deflated entry, "a", which claims to inflate to `size` bytes.
std::string deflated_zip(const std::string& contents, uint32_t size) {
  std::string stream(compressBound(contents.size()), '\0');
  uLongf length = stream.size();
  compress(reinterpret_cast<Bytef*>(stream.data()), &length, reinterpret_cast<const Bytef*>(contents.data()),
           contents.size());
  const std::string raw = stream.substr(2, length - 6);  // Without zlib's header and trailer.
  const std::string common = pack(uint16_t{20}, uint16_t{0}, zip::kDeflated, uint32_t{0}, kernels::crc32(contents),
                                  static_cast<uint32_t>(raw.size()), size, uint16_t{1}, uint16_t{0});
  const std::string local = std::string(zip::kLocalHeader) + common + "a" + raw;
  const std::string directory =
      std::string(zip::kDirectoryEntry) + pack(uint16_t{20}) + common + std::string(14, '\0') + "a";
  return local + directory + std::string(zip::kDirectoryEnd) +
         pack(uint32_t{0}, uint16_t{1}, uint16_t{1}, static_cast<uint32_t>(directory.size()),
              static_cast<uint32_t>(local.size()), uint16_t{0});
}

TEST(Zip, ReadsWhatWasWritten) {
  const std::string archive = zip_of({{"folder/", ""}, {"folder/é", "first"}, {"empty", ""}});
  EXPECT_EQ(read_entry(archive, "folder/é"), "first");
  EXPECT_EQ(read_entry(archive, "empty"), "");
  EXPECT_EQ(ZipReader(Bytes::copy_of(archive)).entries().size(), 2);
  EXPECT_TRUE(ZipReader(Bytes::copy_of(zip_of({}))).entries().empty());
}

TEST(Zip, StoredEntriesAreNotCopied) {
  const Bytes file = Bytes::copy_of(zip_of({{"a", "payload"}}));
  const ZipReader zip(file);
  EXPECT_EQ(zip.map(zip.entries()[0]).data(), file.data() + file.view().find("payload"));
}

TEST(Zip, InflatesToExactlyTheStatedSize) {
  const std::string contents(5000, 'x');
  EXPECT_EQ(read_entry(deflated_zip(contents, 5000), "a"), contents);
  EXPECT_EQ(read_entry(deflated_zip("", 0), "a"), "");
  EXPECT_THAT([&] { read_entry(deflated_zip(contents, 4999), "a"); }, Refused("doesn't inflate to its stated 4999"));
  EXPECT_THAT([&] { read_entry(deflated_zip(contents, 5001), "a"); }, Refused("doesn't inflate to its stated 5001"));
  EXPECT_THAT([&] { read_entry(deflated_zip(contents, 40000000), "a"); }, Refused("can't inflate to 40000000"));
}

TEST(Zip, TestsChecksumsUnlessThereAreNone) {
  std::string archive = zip_of({{"a", "payload"}});
  archive[archive.find("payload")] = 'P';
  EXPECT_THAT([&] { read_entry(archive, "a"); }, Refused("a is damaged: its checksum is"));
  archive.replace(archive.find(zip::kDirectoryEntry) + 16, 4, 4, '\0');
  EXPECT_EQ(read_entry(archive, "a"), "Payload");
}

TEST(Zip, RefusesEveryTruncation) {
  const std::string archive = zip_of({{"a", "payload"}});
  for (size_t size = 0; size < archive.size(); ++size) {
    EXPECT_THAT([&] { read_entry(archive.substr(0, size), "a"); }, Refused("it is truncated")) << size;
  }
}

TEST(Zip, NoChangedByteGivesWrongContents) {
  const std::string archive = zip_of({{"a", "payload"}, {"b", "other"}});
  for (size_t at = 0; at < archive.size(); ++at) {
    std::string damaged = archive;
    damaged[at] ^= '\xff';
    std::string contents = "payload";
    try {
      contents = read_entry(damaged, "a");
    } catch (const Error& error) {
      EXPECT_STRNE(error.what(), "");
    }
    EXPECT_EQ(contents, "payload") << at;
  }
}

TEST(Zip, RefusesAmbiguousNames) {
  EXPECT_THAT([] { read_entry(zip_of({{"a", "1"}, {"a", "2"}}), "a"); }, Refused("holds a twice"));
}

}  // namespace
}  // namespace rush::io
