/* Each kernel as one would write it for a GPU, and where that differs, as for a CPU. The last
 * work-groups of a range may be smaller, so only a kernel with tiles tests its ids. */

kernel void saxpy(float a, global const float *restrict x, global float *restrict y)
{
    long i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}

kernel void saxpy_by_four(float a, global const float *restrict x, global float *restrict y, long n)
{
    long i = get_global_id(0);
    if (4 * i + 4 <= n)
        ((global float4 *)y)[i] = a * ((global const float4 *)x)[i] + ((global float4 *)y)[i];
    else
        for (long k = 4 * i; k < n; k++)
            y[k] = a * x[k] + y[k];
}

/* A work-item for each row. */
kernel void softmax(global const float *restrict x, global float *restrict y, long n)
{
    x += get_global_id(0) * n;
    y += get_global_id(0) * n;
    float top = -INFINITY, total = 0;
    for (long j = 0; j < n; j++)
        top = fmax(top, x[j]);
    for (long j = 0; j < n; j++)
        total += y[j] = exp(x[j] - top);
    float scale = 1 / total;
    for (long j = 0; j < n; j++)
        y[j] *= scale;
}

/* A work-group for each row. */
kernel void softmax_by_groups(global const float *restrict x, global float *restrict y, long n)
{
    x += get_group_id(0) * n;
    y += get_group_id(0) * n;
    long lane = get_local_id(0), lanes = get_local_size(0);
    float top = -INFINITY, total = 0;
    for (long j = lane; j < n; j += lanes)
        top = fmax(top, x[j]);
    top = work_group_reduce_max(top);
    for (long j = lane; j < n; j += lanes)
        total += y[j] = exp(x[j] - top);
    float scale = 1 / work_group_reduce_add(total);
    for (long j = lane; j < n; j += lanes)
        y[j] *= scale;
}

kernel void transpose(global const float *restrict x, global float *restrict y, long m, long n)
{
    long i = get_global_id(0), j = get_global_id(1);
    y[j * m + i] = x[i * n + j];
}

kernel void transpose_by_tiles(global const float *restrict x, global float *restrict y, long m,
                               long n)
{
    local float tile[16][17];
    long top = 16 * get_group_id(1), left = 16 * get_group_id(0);
    long row = get_local_id(1), column = get_local_id(0);
    if (top + row < m && left + column < n)
        tile[row][column] = x[(top + row) * n + left + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left + row < n && top + column < m)
        y[(left + row) * m + top + column] = tile[column][row];
}

/* Fused by hand. */
kernel void launch_chain(float a, global const float *restrict x, global const float *restrict bias,
                         global const float *restrict skip, global float *restrict y, long n)
{
    long j = get_global_id(0), at = get_global_id(1) * n + j;
    y[at] = a * fmax(x[at] + bias[j], 0) + skip[at];
}

kernel void group_sum(global const float *restrict x, global float *restrict y, long n)
{
    local float part[64];
    long row = get_group_id(0), lane = get_local_id(0);
    float total = 0;
    for (long j = lane; j < n; j += 64)
        total += x[row * n + j];
    part[lane] = total;
    for (int width = 32; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width)
            part[lane] += part[lane + width];
    }
    if (lane == 0)
        y[row] = part[0];
}
