// Clocks the SoC under Verilator, and prints its UART up to the firmware's verdict.
#include <cstdio>
#include <string>

#include "Vsoc.h"

int main() {
  Vsoc soc;
  std::string line;
  soc.serial_source_ready = 1;
  for (long cycle = 0; cycle < 3000000; cycle++) {
    soc.sys_clk = 0, soc.eval();
    soc.sys_clk = 1, soc.eval();
    if (!soc.serial_source_valid) continue;
    line += static_cast<char>(soc.serial_source_data);
    if (line.back() != '\n') continue;
    std::fputs(line.c_str(), stdout);
    if (line.rfind("PASS", 0) == 0) return 0;
    if (line.rfind("FAIL", 0) == 0) return 1;
    line.clear();
  }
  std::puts("FAIL: the firmware gives no verdict");
  return 1;
}
