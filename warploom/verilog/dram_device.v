// A model of one channel's DRAM. It stores data, and ends the run if a command breaks a timing.
//
// With DRAM_DPI the contents are a file that the host maps too. Without, they are a hash table of
// STORED_LINES lines, which a test bench reaches through `load` and `store`.
module dram_device #(
    parameter CL = 1, CWL = 1, RCD = 1, RP = 1, RAS = 1, RRD = 1, FAW = 1,
    parameter WR = 1, WTR = 1, RTP = 1, RTW = 1, RFC = 1, REFI = 1,
    parameter LINES = 1, STORED_LINES = 65536,
    parameter CHANNEL_BITS = 0, CHANNEL = 0
) (
    input wire clk,
    input wire rst,
    input wire [2:0] row_command,
    input wire [3:0] row_bank,
    input wire [15:0] row,
    input wire [1:0] column_command,
    input wire [3:0] column_bank,
    input wire [3:0] column,
    input wire [511:0] write_data,
    input wire [63:0] write_strobes,
    output reg [511:0] read_data
);
  localparam ACTIVATE = 1, PRECHARGE = 2, PRECHARGE_ALL = 3, REFRESH = 4;
  localparam READ = 1, WRITE = 2;
  localparam MOST_POSTPONED_REFRESHES = 8;
  localparam LONG_AGO = 4096;

  // When each kind of command came last.
  reg [63:0] now, refreshed, any_read, any_written, refresh_deadline;
  reg [63:0] activated[0:15], precharged[0:15], read[0:15], written[0:15], last_activates[0:3];
  reg [15:0] open, open_row[0:15];
  // Transfers under way, by the cycle in which their data is on the pins: {1, line}.
  reg [24:0] reads_due[0:127], writes_due[0:127], due;
  reg [23:0] addressed;
  reg [511:0] loaded;
  reg [6:0] cycle;
  integer bank;

  task breach(input [8*40:1] rule);
    begin
      $display("DRAM rule broken in cycle %0d: %0s", now - LONG_AGO, rule);
      $stop;
    end
  endtask

`ifdef DRAM_DPI
  import "DPI-C" function void dram_load(input int line, output bit [511:0] data);
  import "DPI-C" function void dram_store(input int line, input bit [511:0] data, input longint strobes);

  task load(input [23:0] line, output [511:0] data);
    dram_load({8'd0, line}, data);
  endtask

  task store(input [23:0] line, input [511:0] data, input [63:0] strobes);
    dram_store({8'd0, line}, data, strobes);
  endtask
`else
  reg [511:0] contents[0:STORED_LINES-1];
  reg [24:0] keys[0:STORED_LINES-1];  // {1, line}; x while the entry is free.

  function integer entry_of(input [23:0] line);
    integer entry, tries;
    begin
      entry = {8'd0, line} % STORED_LINES;
      for (tries = 0; keys[entry][24] === 1'b1 && keys[entry][23:0] != line; tries = tries + 1) begin
        entry = (entry + 1) % STORED_LINES;
        if (tries == STORED_LINES) begin
          $display("the DRAM model is full: raise STORED_LINES");
          $stop;
        end
      end
      entry_of = entry;
    end
  endfunction

  task load(input [23:0] line, output [511:0] data);
    data = keys[entry_of(line)][24] === 1'b1 ? contents[entry_of(line)] : 512'd0;
  endtask

  task store(input [23:0] line, input [511:0] data, input [63:0] strobes);
    reg [511:0] merged;
    integer n;
    begin
      load(line, merged);
      for (n = 0; n < 64; n = n + 1) if (strobes[n]) merged[8*n+:8] = data[8*n+:8];
      n = entry_of(line);
      contents[n] = merged;
      keys[n] = {1'b1, line};
    end
  endtask
`endif

  function [1:0] channel_of(input [23:0] line);
    reg even, odd;
    begin
      even = ^(line & 24'h15555);
      odd = ^(line & 24'h2aaaa);
      channel_of = CHANNEL_BITS == 2 ? {odd, even} : {1'b0, CHANNEL_BITS == 1 && odd != even};
    end
  endfunction

  // The host sees lines in order of address, so the hashes of the bank and the channel are undone.
  function [23:0] line_of(input [15:0] in_row, input [3:0] bank, input [3:0] in_column);
    reg [9:0] hashed;
    reg [3:0] rest;
    reg [23:0] upper;
    begin
      hashed = in_row[9:0] & 10'h3ff >> CHANNEL_BITS;
      rest = bank ^ hashed[3:0] ^ hashed[7:4] ^ {2'd0, hashed[9:8]};
      upper = {in_row, rest[3], in_column[3], rest[2:0], in_column[2:0]} << CHANNEL_BITS;
      line_of = upper | {22'd0, channel_of(upper) ^ CHANNEL[1:0]};
    end
  endfunction

  always @(posedge clk)
    if (rst) begin
      now = LONG_AGO;
      refresh_deadline = now + (MOST_POSTPONED_REFRESHES + 1) * REFI;
      {refreshed, any_read, any_written, open} = 0;
      for (bank = 0; bank < 128; bank = bank + 1) begin
        {activated[bank%16], precharged[bank%16], read[bank%16], written[bank%16]} = 0;
        {last_activates[bank%4], reads_due[bank], writes_due[bank]} = 0;
      end
    end else begin
      now = now + 1;
      if (now > refresh_deadline) breach("tREFI");
      if ((row_command != 0 || column_command != 0) && now < refreshed + RFC) breach("tRFC");

      if (column_command != 0) begin
        addressed = line_of(open_row[column_bank], column_bank, column);
        if (!open[column_bank]) breach("a column of a closed bank");
        else if ({8'd0, addressed} >= LINES) breach("a row beyond the end");
        if (now < activated[column_bank] + RCD) breach("tRCD");
        if (column_command == READ) begin
          if (now < any_written + CWL + 1 + WTR) breach("tWTR");
          any_read = now;
          read[column_bank] = now;
          cycle = now[6:0] + CL[6:0] - 7'd1;
          reads_due[cycle] = {1'b1, addressed};
        end else if (column_command == WRITE) begin
          if (now < any_read + RTW) breach("tRTW");
          any_written = now;
          written[column_bank] = now;
          cycle = now[6:0] + CWL[6:0];
          writes_due[cycle] = {1'b1, addressed};
        end else breach("no such column command");
      end

      if (row_command == ACTIVATE) begin
        if (open[row_bank]) breach("ACTIVATE of an open bank");
        if (now < precharged[row_bank] + RP) breach("tRP");
        if (now < last_activates[0] + RRD) breach("tRRD");
        if (now < last_activates[3] + FAW) breach("tFAW");
        for (bank = 3; bank > 0; bank = bank - 1) last_activates[bank] = last_activates[bank-1];
        last_activates[0] = now;
        activated[row_bank] = now;
        open[row_bank] = 1;
        open_row[row_bank] = row;
      end else if (row_command == PRECHARGE || row_command == PRECHARGE_ALL) begin
        for (bank = 0; bank < 16; bank = bank + 1)
          if (row_command == PRECHARGE_ALL || bank[3:0] == row_bank) begin
            if (now < activated[bank] + RAS) breach("tRAS");
            if (now < read[bank] + RTP) breach("tRTP");
            if (now < written[bank] + CWL + 1 + WR) breach("tWR");
            open[bank] = 0;
            precharged[bank] = now;
          end
      end else if (row_command == REFRESH) begin
        if (open != 0) breach("REFRESH with a bank open");
        for (bank = 0; bank < 16; bank = bank + 1) if (now < precharged[bank] + RP) breach("tRP");
        refreshed = now;
        refresh_deadline = refresh_deadline + REFI;
        if (refresh_deadline > now + (MOST_POSTPONED_REFRESHES + 1) * REFI)
          refresh_deadline = now + (MOST_POSTPONED_REFRESHES + 1) * REFI;
      end else if (row_command != 0) breach("no such row command");

      cycle = now[6:0];
      due = reads_due[cycle];
      if (due[24]) begin
        load(due[23:0], loaded);
        read_data <= loaded;
      end
      due = writes_due[cycle];
      if (due[24]) store(due[23:0], write_data, write_strobes);
      {reads_due[cycle], writes_due[cycle]} = 0;
    end
endmodule
