`include "ports.svh"

// Passes messages on, 512 bits at a time, in the manner that its arguments choose.
module relay (
    `CONTROL_PORTS,
    input s_tvalid, s_tlast, m_tready,
    input [511:0] s_tdata,
    input [63:0] s_tkeep, s_tstrb,
    input [1:0] s_tid,
    output s_tready, m_tvalid, m_tlast,
    output [511:0] m_tdata,
    output [63:0] m_tkeep,
    output [1:0] m_tid
);
  typedef enum {
    PASS, SWALLOW, RESTLESS, ENDLESS, REFUSE, WITHDRAW, CHANGE, HOLE, PARTIAL, COUNTDOWN
  } manner_t;

  wire [31:0] words[512], status[8];
  wire running;
  wire [31:0] manner = words[4], delay = words[6], stalls = words[8];
  control registers (.deaf(1'b0), .finished(words[10][0]), .*);

  logic full, last;
  logic [511:0] data;
  logic [63:0] keep;
  logic [1:0] id;
  logic [15:0] noise = 1;
  int wait_left, bytes, cycles;
  assign status[0] = bytes;

  // Only the first rule's messages get the odd manners.
  wire [31:0] now = id == 0 ? manner : PASS;
  wire waits = !m_tready && full && wait_left == 0;
  wire counts = now == COUNTDOWN && data[7:0] != 0;
  wire empties = m_tvalid && m_tready && now != ENDLESS && !counts;
  assign s_tready = !full && !(stalls != 0 && noise[0]) || empties;
  assign m_tvalid = full && wait_left == 0;
  assign m_tdata = data;
  assign m_tkeep = now == REFUSE ? 0 : now == HOLE ? 5 : now == PARTIAL ? 1 : keep;
  assign m_tlast = last && now != ENDLESS;
  assign m_tid = id;

  always @(posedge ap_clk) begin
    if (manner == RESTLESS) cycles <= cycles + 1;
    if (s_tvalid) noise <= {noise[14:0], ^(noise & 16'hB400)};
    if (wait_left != 0) wait_left <= wait_left - 1;
    if (empties || waits && now == WITHDRAW) full <= 0;
    if (m_tvalid && m_tready && counts) data <= data - 1;
    if (waits && now == CHANGE) data <= ~data;
    if (s_tvalid && s_tready) begin
      {full, data, keep, last, id} <= {manner != SWALLOW, s_tdata, s_tkeep, s_tlast, s_tid};
      wait_left <= delay + (stalls & noise[15:1]);
      bytes <= bytes + $countones(s_tstrb);
    end
    if (!ap_rst_n) full <= 0;
  end
endmodule
