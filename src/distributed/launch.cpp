#include "distributed/launch.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include "base/check.h"
#include "base/shared_library.h"

namespace rush::distributed {
namespace {

/// The count of processes, as Open MPI's launcher gives it, or those of MPICH and Slurm. PMIx alone gives none.
std::optional<std::string> launched_count() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* count = std::getenv(variable)) return count;
  }
  return std::nullopt;
}

/// The variable RUSHLIGHT_MPI_PLUGIN names the file. Otherwise it lies beside this code, or where the loader looks.
std::string mpi_plug_in_path() {
  constexpr const char* kFile = "librushlight_mpi.so";
  if (const char* chosen = std::getenv("RUSHLIGHT_MPI_PLUGIN")) return chosen;
  const std::filesystem::path folder = folder_of_this_code();
  for (const char* relative : {".", "../lib"}) {
    std::error_code absent;
    if (std::filesystem::exists(folder / relative / kFile, absent)) return folder / relative / kFile;
  }
  return kFile;
}

}  // namespace

bool has_peers() {
  const std::optional<std::string> count = launched_count();
  return count ? *count != "1" : std::getenv("PMIX_RANK") != nullptr;
}

Transport& open_transport() {
  OpenTransport open = nullptr;
  try {
    open = reinterpret_cast<OpenTransport>(find_function(mpi_plug_in_path().c_str(), kOpenTransport));
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>("the ranks can't be joined, because Rushlight's MPI plug-in, or MPI itself, is missing: {}",
                           error.what());
  }
  Transport* transport = open(kTransportVersion, [](const char* message) { fail("{}", message); });
  check<UnsupportedError>(transport != nullptr, "the MPI plug-in was built for another version of Rushlight");
  // Under another MPI's launcher, each process would take itself for the only one, and train alone.
  const std::string found = std::to_string(transport->world_size());
  check(
      launched_count().value_or(found) == found,
      "the launcher started {} processes, but MPI finds {}. Use the mpirun of the MPI that the plug-in was built with",
      launched_count().value_or(found), found);
  return *transport;
}

}  // namespace rush::distributed
