// A run: the name of a cohesim workload with its settings, and what was measured of it.
#pragma once

#include <cstdint>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// A line such as `gather size=4M span=64M`. The defaults are those of cohesim's generators.
class Run {
 public:
  explicit Run(const std::string& line) {
    std::istringstream words(line);
    words >> workload;
    for (std::string word; words >> word;) {
      const size_t equals = word.find('=');
      if (equals == std::string::npos) throw std::runtime_error("expected KEY=VALUE: " + word);
      unread[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  // A whole number from `least` up. The suffixes K, M and G are powers of 1024.
  uint64_t number(const std::string& key, uint64_t standard, uint64_t least = 1) {
    const std::string text = take(key, std::to_string(standard));
    const size_t digits = text.find_first_not_of("0123456789");
    const std::string suffix = digits == std::string::npos ? "" : text.substr(digits);
    const std::map<std::string, int> shifts = {{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}};
    if (text.size() > suffix.size() && text.size() <= 10 && shifts.count(suffix) == 1) {
      const uint64_t value = std::stoull(text) << shifts.at(suffix);
      if (value >= least && value <= UINT32_MAX) return value;
    }
    throw std::runtime_error("`" + key + "` is a number from " + std::to_string(least) + " to 4G");
  }

  // The position of a setting among `names`, of which the first is the default.
  int choice(const std::string& key, const std::vector<std::string>& names) {
    const std::string text = take(key, names[0]);
    for (size_t index = 0; index < names.size(); ++index) {
      if (names[index] == text) return static_cast<int>(index);
    }
    throw std::runtime_error("`" + key + "` cannot be " + text);
  }

  // Fails if the workload has not asked for every setting.
  void finish() const {
    if (!unread.empty()) throw std::runtime_error("unknown key `" + unread.begin()->first + "`");
  }

  std::string workload;

 private:
  std::string take(const std::string& key, const std::string& standard) {
    auto found = unread.extract(key);
    return found ? found.mapped() : standard;
  }

  std::map<std::string, std::string> unread;
};

// The time of a whole run in microseconds, or else that of one of its `steps` in cycles.
struct Time {
  double value;
  uint64_t steps = 0;
  // The settings of a shorter run that does all but the timed steps.
  std::string less = "";
};
