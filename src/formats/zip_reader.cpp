#include "formats/zip_reader.h"

#include <zlib.h>
#include <algorithm>
#include <limits>
#include <memory>

#include "base/budget.h"
#include "base/parallel.h"
#include "formats/binary.h"
#include "formats/zip_format.h"
#include "kernels/checksum.h"

namespace rush::io {
namespace {

using Entry = ZipReader::Entry;

constexpr std::string_view kDirectory = "the zip directory";

void expect_signature(Cursor& cursor, std::string_view signature, std::string_view what) {
  const uint64_t offset = cursor.position();
  check<FileError>(cursor.take(signature.size()) == signature, "{} is damaged: there is no header at offset {}", what,
                   offset);
}

// PyTorch writes this when it is told to leave checksums out.
constexpr uint32_t kNoChecksum = 0;

void expect_checksum(const Entry& entry, uint32_t checksum) {
  check<FileError>(checksum == entry.checksum, "{} is damaged: its checksum is {:08x}, but should be {:08x}",
                   entry.name, checksum, entry.checksum);
}

struct Directory {
  uint64_t count;
  uint64_t offset;
};

Directory locate_directory(std::string_view file) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLocatorSize = 20;
  constexpr size_t kLongestComment = 0xffff;
  const std::string_view tail = file.substr(file.size() - std::min(file.size(), kEndSize + kLongestComment));
  const size_t found = tail.size() < kEndSize ? tail.npos : tail.rfind(zip::kDirectoryEnd, tail.size() - kEndSize);
  check<FileError>(found != tail.npos,
                   "it is truncated: it starts as a zip archive, but its {} bytes end without a directory. If it was "
                   "downloaded or copied, do that again",
                   file.size());
  const size_t end = file.size() - tail.size() + found;

  Cursor cursor(file, kDirectory);
  if (end >= kLocatorSize && file.substr(end - kLocatorSize).starts_with(zip::kLocator64)) {
    cursor.skip(Cursor(file, kDirectory).skip(end - kLocatorSize + 8).read<uint64_t>());
    expect_signature(cursor, zip::kDirectoryEnd64, kDirectory);
    return {.count = cursor.skip(28).read<uint64_t>(), .offset = cursor.skip(8).read<uint64_t>()};
  }
  return {.count = cursor.skip(end + 10).read<uint16_t>(), .offset = cursor.skip(4).read<uint32_t>()};
}

void read_wide_fields(std::string_view extra_fields, Entry& entry) {
  for (Cursor fields(extra_fields, kDirectory); fields.rest().size() >= 4;) {
    const auto tag = fields.read<uint16_t>();
    Cursor field(fields.take_counted<uint16_t>(), kDirectory);
    if (tag != zip::kExtra64) continue;
    for (uint64_t* number : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*number == zip::kOverflow) *number = field.read<uint64_t>();
    }
  }
}

Entry read_entry(Cursor& cursor) {
  expect_signature(cursor, zip::kDirectoryEntry, kDirectory);
  Entry entry = {};
  entry.flags = cursor.skip(4).read<uint16_t>();  // After two version numbers.
  entry.method = cursor.read<uint16_t>();
  entry.checksum = cursor.skip(4).read<uint32_t>();  // After the time and the date.
  entry.packed_size = cursor.read<uint32_t>();
  entry.size = cursor.read<uint32_t>();
  const auto name_size = cursor.read<uint16_t>();
  const auto extra_size = cursor.read<uint16_t>();
  const auto comment_size = cursor.read<uint16_t>();
  entry.header_offset = cursor.skip(8).read<uint32_t>();  // After the disk number and the file's attributes.
  entry.name = cursor.take(name_size);
  read_wide_fields(cursor.take(extra_size), entry);
  cursor.skip(comment_size);
  return entry;
}

Bytes inflate(const Entry& entry, const Bytes& packed) {
  constexpr uint64_t kBestRatio = 1032;  // Deflate spends at least 2 bits on a run of at most 258 bytes.
  check<FileError>(entry.size / kBestRatio <= entry.packed_size, "{} is damaged: {} bytes can't inflate to {}",
                   entry.name, entry.packed_size, entry.size);
  Bytes contents = Bytes::allocate(entry.size);

  z_stream stream = {};
  check(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "out of memory: could not start zlib");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(contents.data());
  int status = Z_OK;
  while (status == Z_OK) {
    constexpr uint64_t kMostAtOnce = std::numeric_limits<uInt>::max();
    stream.avail_in = std::min(entry.packed_size - stream.total_in, kMostAtOnce);
    stream.avail_out = std::min(entry.size - stream.total_out, kMostAtOnce);
    status = ::inflate(&stream, Z_NO_FLUSH);
  }
  check<FileError>(status == Z_STREAM_END && stream.total_out == entry.size,
                   "{} is damaged: it doesn't inflate to its stated {} bytes", entry.name, entry.size);
  return contents;
}

}  // namespace

ZipReader::ZipReader(Bytes file) : file_(std::move(file)) {
  const Directory directory = locate_directory(file_.view());
  Cursor cursor(file_.view(), kDirectory);
  cursor.skip(directory.offset);
  uint64_t unclaimed = file_.size();
  int64_t inflated = 0;
  for (uint64_t i = 0; i < directory.count; ++i) {
    const Entry entry = read_entry(cursor);
    // Entries that overlap could inflate one small stream any number of times.
    check<FileError>(entry.packed_size <= unclaimed, "{} is damaged: with {}, its entries outgrow the file's {} bytes",
                     kDirectory, entry.name, file_.size());
    unclaimed -= entry.packed_size;
    inflated += std::min<uint64_t>(entry.method == zip::kStored ? 0 : entry.size, INT64_MAX - inflated);
    if (entry.name.ends_with('/')) continue;
    check<FileError>(positions_.emplace(entry.name, entries_.size()).second, "the archive holds {} twice", entry.name);
    entries_.push_back(entry);
  }
  // Weights hardly compress, so a share in proportion to the file covers a real model of any size.
  if (inflated - 4 * file_.size() > limits().inflated_bytes) {
    fail<FileError>("its {} bytes would inflate to {}, past {}", file_.size(), inflated,
                    describe(&Limits::inflated_bytes));
  }
}

const Entry* ZipReader::find(std::string_view name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &entries_[found->second];
}

Bytes ZipReader::packed(const Entry& entry) const {
  check<UnsupportedError>((entry.flags & 1) == 0, "{} is encrypted", entry.name);
  check<UnsupportedError>(entry.method == zip::kStored || entry.method == zip::kDeflated,
                          "{} is compressed by zip method {}. Zip it again with deflate or with no compression",
                          entry.name, entry.method);
  check<FileError>(entry.method != zip::kStored || entry.size == entry.packed_size,
                   "{} is damaged: it is stored in {} bytes, but has {}", entry.name, entry.packed_size, entry.size);

  // The local header's extra field differs from the directory's: PyTorch pads it to align the contents.
  Cursor header(file_.view(), entry.name);
  expect_signature(header.skip(entry.header_offset), zip::kLocalHeader, entry.name);
  const uint64_t name_size = header.skip(22).read<uint16_t>();
  const uint64_t extra_size = header.read<uint16_t>();
  return file_.slice(header.position() + name_size + extra_size, entry.packed_size, entry.name);
}

Bytes ZipReader::read(const Entry& entry) const {
  Bytes contents = entry.method == zip::kStored ? packed(entry) : inflate(entry, packed(entry));
  if (entry.checksum != kNoChecksum) expect_checksum(entry, kernels::crc32(contents.view()));
  return contents;
}

void ZipReader::verify() const {
  constexpr int64_t kPiece = 4 << 20;
  parallel_tasks(entries_.size(), [&](int64_t index, int) {
    const Entry& entry = entries_[index];
    if (entry.method != zip::kStored || entry.checksum == kNoChecksum) return;
    const Bytes contents = packed(entry);
    uint32_t checksum = 0;
    for (int64_t at = 0; at < contents.size(); at += kPiece) {
      const std::string_view piece = contents.view().substr(at, kPiece);
      checksum = kernels::crc32(piece, checksum);
      drop_pages(file_.owner(), {contents.data() + at, piece.size()});
    }
    expect_checksum(entry, checksum);
  });
}

Bytes ZipReader::map(const Entry& entry) const { return entry.method == zip::kStored ? packed(entry) : read(entry); }

}  // namespace rush::io
