-- SPDX-License-Identifier: BSD-2-Clause
-- Word counts, a search tree, matrices and closures.
local seed = 1
local function draw(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return 1 + (seed >> 8) % limit
end

local function words()
  local list, counts, keys = {}, {}, {}
  for i = 1, 3000 do
    list[i] = string.char(96 + draw(26)) .. string.rep("ab", draw(3)) .. draw(20)
  end
  for word in table.concat(list, " "):gmatch("%w+") do
    counts[word] = (counts[word] or 0) + 1
  end
  for word in pairs(counts) do keys[#keys + 1] = word end
  table.sort(keys, function(a, b)
    return counts[a] > counts[b] or (counts[a] == counts[b] and a < b)
  end)
  return #string.format("%s:%d", keys[1]:upper(), #keys)
end

local Tree = {}
Tree.__index = Tree
function Tree.new(key) return setmetatable({ key = key }, Tree) end
function Tree:insert(key)
  local side = key < self.key and "left" or "right"
  if self[side] then self[side]:insert(key) else self[side] = Tree.new(key) end
end
function Tree:height()
  return 1 + math.max(self.left and self.left:height() or 0, self.right and self.right:height() or 0)
end

local function tree()
  local root = Tree.new(5000)
  for _ = 1, 2500 do root:insert(draw(10000)) end
  return root:height()
end

local function matrices()
  local size, rows, trace = 30, {}, 0
  for i = 1, size do
    rows[i] = {}
    for j = 1, size do rows[i][j] = draw(100) / 10 end
  end
  for i = 1, size do
    for j = 1, size do
      for k = 1, size do trace = trace + rows[i][k] * rows[k][j] end
    end
  end
  return math.floor(trace)
end

local function closures()
  local steps, total = {}, 0
  for i = 1, 3000 do
    table.insert(steps, function(x) return x - i // 3 end)
  end
  for _, step in ipairs(steps) do total = step(total) end
  while #steps > 0 do table.remove(steps) end
  return total
end

local sum = 0
for _ = 1, tonumber(arg[1]) do sum = sum + words() + tree() + matrices() + closures() end
print(sum)
