// Runs one kernel on the chip, as a host would: it loads DRAM, rings the doorbell, waits for the
// interrupt and checks the answer. What to load, write and expect is in launch.vh.
`timescale 1ns / 1ps
module bench;
  reg clk = 0, rst = 1;
  always #1 clk = !clk;

  reg awvalid = 0, wvalid = 0, arvalid = 0;
  reg [11:0] address = 0;
  reg [31:0] wdata = 0;
  wire awready, wready, bvalid, arready, rvalid, irq;
  wire [31:0] rdata;
  wire [2:0] row_command;
  wire [1:0] column_command;
  wire [3:0] row_bank, column_bank, column;
  wire [15:0] row;
  wire [511:0] write_data, read_data;
  wire [63:0] write_strobes;

  `include "launch.vh"

  warploom_chip chip (
      .clk(clk), .rst(rst), .irq(irq),
      .host__awvalid(awvalid), .host__awready(awready), .host__awaddr(address),
      .host__wvalid(wvalid), .host__wready(wready), .host__wdata(wdata), .host__wstrb(4'hf),
      .host__bvalid(bvalid), .host__bready(1'b1),
      .host__arvalid(arvalid), .host__arready(arready), .host__araddr(address),
      .host__rvalid(rvalid), .host__rready(1'b1), .host__rdata(rdata),
      .dram__row_command(row_command), .dram__row_bank(row_bank), .dram__row(row),
      .dram__column_command(column_command), .dram__column_bank(column_bank),
      .dram__column(column), .dram__write_data(write_data), .dram__write_strobes(write_strobes),
      .dram__read_data(read_data)
  );

  dram_device #(`DRAM_PARAMETERS) dram (
      .clk(clk), .rst(rst), .row_command(row_command), .row_bank(row_bank), .row(row),
      .column_command(column_command), .column_bank(column_bank), .column(column),
      .write_data(write_data), .write_strobes(write_strobes), .read_data(read_data)
  );

  task write_register(input [11:0] register, input [31:0] value);
    begin
      {address, wdata, awvalid, wvalid} <= {register, value, 2'b11};
      @(posedge clk);
      while (!bvalid) begin
        if (awready) awvalid <= 0;
        if (wready) wvalid <= 0;
        @(posedge clk);
      end
    end
  endtask

  task read_register(input [11:0] register, output [31:0] value);
    begin
      {address, arvalid} <= {register, 1'b1};
      @(posedge clk);
      while (!rvalid) begin
        if (arready) arvalid <= 0;
        @(posedge clk);
      end
      value = rdata;
    end
  endtask

  integer wrong = 0;

  task expect_line(input [23:0] line, input [511:0] expected);
    reg [511:0] found;
    begin
      dram.load(line, found);
      if (found !== expected) begin
        $display("line %h is %h", line, found);
        wrong = wrong + 1;
      end
    end
  endtask

  reg [31:0] status = 0, cycles;

  initial begin
    load_dram;
    repeat (4) @(posedge clk);
    rst <= 0;
    while ((status & READY) !== READY) read_register(STATUS, status);
    launch;
    while (irq !== 1'b1) @(posedge clk);
    read_register(STATUS, status);
    read_register(CYCLES, cycles);
    check_answer;
    if (status !== (READY | DONE) || wrong != 0)
      $fatal(1, "FAIL: status %0d, %0d wrong lines", status, wrong);
    $display("PASS: %0s in %0d cycles", KERNEL, cycles);
    $finish;
  end

  initial begin
    repeat (MOST_CYCLES) @(posedge clk);
    $fatal(1, "FAIL: no answer after %0d cycles", MOST_CYCLES);
  end
endmodule
