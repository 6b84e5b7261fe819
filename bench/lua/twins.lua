-- Each twin has the loops of the kernel of its name, and takes its arguments and then its sizes.
-- A buffer is a flat sequence, from 1.
local exp, sqrt, huge = math.exp, math.sqrt, math.huge
local twins = {}

function twins.saxpy(a, X, Y, n)
  for i = 1, n do
    Y[i] = a * X[i] + Y[i]
  end
end

function twins.softmax(X, Y, m, n)
  for i = 0, m - 1 do
    local first, last = i * n + 1, i * n + n
    local top = -huge
    for j = first, last do
      local x = X[j]
      if x > top then top = x end
    end
    for j = first, last do
      Y[j] = exp(X[j] - top)
    end
    local total = 0.0
    for j = first, last do
      total = total + Y[j]
    end
    local scale = 1 / total
    for j = first, last do
      Y[j] = Y[j] * scale
    end
  end
end

function twins.layernorm(X, Gain, Bias, eps, Y, m, n)
  for i = 0, m - 1 do
    local row = i * n
    local total = 0.0
    for j = row + 1, row + n do
      total = total + X[j]
    end
    local mean, squares = total / n, 0.0
    for j = row + 1, row + n do
      local distance = X[j] - mean
      squares = squares + distance * distance
    end
    local scale = 1 / sqrt(squares / n + eps)
    for j = 1, n do
      local at = row + j
      Y[at] = (X[at] - mean) * scale * Gain[j] + Bias[j]
    end
  end
end

function twins.qmatvec(W, Scale, X, Y, m, n)
  for i = 1, m do
    local row, total = (i - 1) * n, 0
    for j = 1, n do
      total = total + W[row + j] * X[j]
    end
    Y[i] = total * Scale[i]
  end
end

-- The rows outlive the call, which spares Lua from growing a table each time.
local kept_rows = {}

function twins.blur(Image, Blurred, h, w)
  local Rows, v = kept_rows, w - 2
  for y = 0, h - 1 do
    local shift = y * (w - v)
    for at = y * w + 1, y * w + v do
      Rows[at - shift] = (Image[at] + Image[at + 1] + Image[at + 2]) // 3
    end
  end
  local twice = 2 * v
  for y = 0, h - 3 do
    for at = y * v + 1, y * v + v do
      Blurred[at] = (Rows[at] + Rows[at + v] + Rows[at + twice]) // 3
    end
  end
end

function twins.spmv(Starts, Columns, Values, X, Y, r)
  for i = 1, r - 1 do
    local total = 0.0
    for k = Starts[i] + 1, Starts[i + 1] do
      total = total + Values[k] * X[Columns[k] + 1]
    end
    Y[i] = total
  end
end

local function fib_of(n)
  if n < 2 then return n end
  return fib_of(n - 1) + fib_of(n - 2)
end

function twins.fib(n, Y)
  Y[1] = fib_of(n)
end

return twins
