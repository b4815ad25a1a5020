#include "formats/zip_writer.h"

#include "formats/binary.h"
#include "formats/zip_format.h"
#include "kernels/checksum.h"

namespace rush::io {
namespace {

constexpr uint16_t kVersion = 45;  // The first with zip64.
constexpr uint16_t kUtf8Names = 1 << 11;
constexpr uint32_t kTimestamp = 0x21 << 16;  // 1980-01-01, so that equal contents give equal files.
// Contents are aligned as PyTorch aligns them, so that tensors can be mapped.
constexpr uint64_t kAlignment = 64;
constexpr uint16_t kPaddingField = 0x4246;

}  // namespace

void ZipWriter::add(std::string_view name, std::initializer_list<std::string_view> parts) {
  check(name.size() <= 0xffff, "a name of {} bytes is too long for a zip archive", name.size());
  uint64_t size = 0;
  uint32_t checksum = 0;
  for (const std::string_view part : parts) {
    size += part.size();
    checksum = kernels::crc32(part, checksum);
  }
  const std::string common = pack(kVersion, kUtf8Names, zip::kStored, kTimestamp, checksum, zip::kOverflow,
                                  zip::kOverflow, static_cast<uint16_t>(name.size()));

  const std::string wide = pack(zip::kExtra64, uint16_t{24}, size, size, file_.size());
  const std::string no_comment_disk_or_attributes(10, '\0');
  directory_.append(zip::kDirectoryEntry).append(pack(kVersion)).append(common);
  directory_.append(pack(static_cast<uint16_t>(wide.size()))).append(no_comment_disk_or_attributes);
  directory_.append(pack(zip::kOverflow)).append(name).append(wide);
  ++count_;

  std::string local_wide = pack(zip::kExtra64, uint16_t{16}, size, size);
  constexpr uint64_t kFixedHeader = 30;
  const uint64_t start = file_.size() + kFixedHeader + name.size() + local_wide.size() + /*the padding's header*/ 4;
  const auto padding = static_cast<uint16_t>(-start % kAlignment);
  local_wide.append(pack(kPaddingField, padding)).append(padding, '\0');
  std::string header(zip::kLocalHeader);
  file_.write(header.append(common).append(pack(static_cast<uint16_t>(local_wide.size()))).append(name) + local_wide);
  for (const std::string_view part : parts) file_.write(part);
}

void ZipWriter::finish() {
  constexpr uint32_t kFirstDisk = 0;
  constexpr uint64_t kRestOfEnd64 = 44;
  const uint64_t start = file_.size();
  const uint64_t size = directory_.size();
  // An archive with no entries is recognised by starting with the plain end record.
  if (count_ > 0) {
    directory_.append(zip::kDirectoryEnd64);
    directory_.append(pack(kRestOfEnd64, kVersion, kVersion, kFirstDisk, kFirstDisk, count_, count_, size, start));
    directory_.append(zip::kLocator64).append(pack(kFirstDisk, start + size, /*disks=*/uint32_t{1}));
  }
  const uint32_t elsewhere = count_ > 0 ? zip::kOverflow : 0;
  directory_.append(zip::kDirectoryEnd).append(pack(kFirstDisk, elsewhere, elsewhere, elsewhere, uint16_t{0}));
  file_.write(directory_);
}

}  // namespace rush::io
