"""Makes kernels of a few lines of PTX."""


def kernel_text(body, directives="", target="sm_90"):
    """base is the one argument, t the thread, mine its 4 bytes there, and slot its 4 of tile."""
    return f"""
    .version 8.0
    .target {target}
    .address_size 64
    .extern .shared .align 16 .b8 dynamic[];
    .const .u32 table[2] = {{7, 8}};
    .visible .entry k(.param .u64 argument) {directives} {{
        .reg .pred p, q; .reg .b16 h<4>; .reg .b32 t, slot, r<5>; .reg .b64 base, mine, d<4>;
        .shared .align 16 .b8 tile[4096];
        .local .align 4 .b8 frame[8];
        ld.param.u64 base, [argument];
        mov.u32 t, %tid.x;
        mad.wide.u32 mine, t, 4, base;
        mov.u32 slot, tile;
        mad.lo.u32 slot, t, 4, slot;
        {body}
    }}"""
