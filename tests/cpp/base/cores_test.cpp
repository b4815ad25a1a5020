#include "base/cores.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace rush {
namespace {

std::optional<int> quota_with(const std::string& groups, const std::map<std::string, std::string>& files) {
  const std::filesystem::path mount = testing::TempDir() + "cgroup" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((mount / name).parent_path());
    std::ofstream(mount / name) << text << "\n";
  }
  const std::optional<int> quota = cpu_quota(groups, mount);
  std::filesystem::remove_all(mount);
  return quota;
}

TEST(CpuQuota, IsTheTightestOnTheWayToTheRootRoundedUp) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "10000 100000"}}), 1);
  EXPECT_EQ(quota_with("0::/pod/a:b\n", {{"pod/cpu.max", "800000 100000"}, {"pod/a:b/cpu.max", "200000 50000"}}), 4);
  EXPECT_EQ(quota_with("0::/pod/a\n", {{"pod/cpu.max", "200000 100000"}, {"pod/a/cpu.max", "max 100000"}}), 2);
}

TEST(CpuQuota, IsReadFromVersion1Too) {
  const std::string groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n0::/\n";
  for (const std::string folder : {"cpu/docker/a/", "cpu/"}) {
    EXPECT_EQ(quota_with(groups, {{folder + "cpu.cfs_quota_us", "600000"}, {folder + "cpu.cfs_period_us", "100000"}}),
              6);
  }
  EXPECT_FALSE(quota_with(groups, {{"cpu/other/cpu.cfs_quota_us", "1000"}, {"cpu/other/cpu.cfs_period_us", "1000"}}));
  EXPECT_FALSE(quota_with(groups, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}));
}

TEST(CpuQuota, IsAbsentWhenNothingMakesSense) {
  EXPECT_FALSE(quota_with("", {{"cpu.max", "100000 100000"}}));
  EXPECT_FALSE(quota_with("0::/\n", {}));
  for (const char* text : {"max 100000", "", "100000", "100000 0"})
    EXPECT_FALSE(quota_with("0::/\n", {{"cpu.max", text}}));
}

TEST(OmpNumThreads, IsAListOfPositiveNumbers) {
  for (const char* text : {"4", "4,2", " 4 , 2 ,1 ", "+4", "04"}) EXPECT_EQ(parse_omp_num_threads(text), 4) << text;
  for (const char* text : {"", "0", "-4", "four", "4x", "4,", "4,0", ",4", "4 2", "4.5", "99999999999"}) {
    EXPECT_FALSE(parse_omp_num_threads(text)) << text;
  }
}

}  // namespace
}  // namespace rush
