// What Yosys alone would start otherwise than a simulator does. No register has an initial value.
module starts (input clk, input [7:0] a, b, output [7:0] loaded, addressed, output reg [7:0] decoded);
  reg [7:0] words [4:11];
  reg [2:0] at;
  integer index;
  initial begin
    for (index = 4; index < 12; index = index + 1) words[index] = 9;
    $readmemh("words.hex", words, 5, 8);
    words[6][3:0] = 7;
  end
  assign loaded = words[4 + a[2:0]];

  reg [7:0] ram [0:3];
  initial $readmemh("words.hex", ram);
  always @(posedge clk) begin
    at <= a;
    if (b[7]) ram[b[1:0]][3:0] <= a;
  end
  assign addressed = ram[at[1:0]] + ram[{1'b1, at[2]}];

  always @* case (at)
    0: decoded = 63; 1: decoded = 6; 2: decoded = 91; 3: decoded = 79;
    4: decoded = 102; 5: decoded = 109; 6: decoded = 125; 7: decoded = 7;
  endcase
endmodule
