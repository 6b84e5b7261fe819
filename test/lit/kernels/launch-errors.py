# RUN: %python %s
"""What goes wrong in a launch is reported by the lowered code as well."""

from harness import expect_error, tirc


def program(body, grid="global(8) local(4)"):
    return f"""
kernel @work(k: index, Y: out i32[8]) {{ {body} }}
func @main(k: index, Y: out i32[8]) {{ launch @work(k, Y) {grid}; }}"""


FILL = "Y[global_id(0)] = 1;"
expect_error(program(FILL, "global(k)"), "cannot be negative", k=-1)
expect_error(program(FILL, "global(8) local(k)"), "does not divide", k=3)
expect_error(program(FILL, "global(k)"), "dimension 0 of 'Y'", k=9)
# A subscript must not reach another work-item's share of a private buffer.
for extent in ["2", "local_id(0) + 1"]:
    body = f"alloc T: i32[{extent}]; T[0] = 1; barrier; Y[global_id(0)] = T[k];"
    for option in ["-O2", "--passes=lower-launches"]:
        expect_error(program(body), "dimension 0 of 'T'", option, k=2)

records = program("let h = stack_alloc(shape, 1); barrier; raw_store(h, 0, k);")
assert "cannot use stack_alloc" in tirc("-", source=records, status=1)

doubling = "func @f0(Y: out i32[8]) { Y[global_id(0)] += 1; }\n"
for level in range(1, 25):
    doubling += f"func @f{level}(Y: out i32[8]) {{ @f{level - 1}(Y); @f{level - 1}(Y); }}\n"
assert "@work is too large" in tirc("-", "-O0", source=doubling + program("@f24(Y);"), status=1)
