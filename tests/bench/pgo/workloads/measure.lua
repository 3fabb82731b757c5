-- SPDX-License-Identifier: BSD-2-Clause
-- Shortest paths with a heap, a serializer, and particles.
local Heap = {}
Heap.__index = Heap
function Heap:push(item)
  local i = #self + 1
  while i > 1 and self[i // 2].cost > item.cost do
    self[i] = self[i // 2]
    i = i // 2
  end
  self[i] = item
end
function Heap:pop()
  local top, last, i = self[1], table.remove(self), 1
  while 2 * i <= #self do
    local child = 2 * i
    if child < #self and self[child + 1].cost < self[child].cost then child = child + 1 end
    if self[child].cost >= last.cost then break end
    self[i], i = self[child], child
  end
  if #self > 0 then self[i] = last end
  return top
end

local function paths(size)
  local heap, best = setmetatable({}, Heap), {}
  heap:push({ node = 1, cost = 0 })
  while #heap > 0 do
    local item = heap:pop()
    if not best[item.node] then
      best[item.node] = item.cost
      for step = 1, 3 do
        heap:push({ node = 1 + (item.node * 7 + step * step) % size, cost = item.cost + step })
      end
    end
  end
  return best[size] or 0
end

local function encode(value)
  if type(value) ~= "table" then return string.format("<%s>", value) end
  local parts = {}
  for key, item in pairs(value) do parts[#parts + 1] = key .. "=" .. encode(item) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

local function documents(count)
  local list, letters = {}, 0
  for i = 1, count do list[i] = { id = i, name = "user" .. i, tags = { "a", "b", i % 7 } } end
  for word in encode(list):gmatch("%a+") do letters = letters + #word end
  return letters
end

local function particles(count)
  local swarm, energy = {}, 0
  for i = 1, count do swarm[i] = { x = i / 7, v = 0.5 } end
  for _ = 1, 40 do
    for _, p in ipairs(swarm) do
      p.v = p.v - p.x * 0.01
      p.x = p.x + p.v
      energy = math.max(energy, p.v * p.v)
    end
  end
  return math.floor(energy)
end

local sum = 0
for _ = 1, tonumber(arg[1]) do sum = sum + paths(1500) + documents(500) + particles(300) end
print(sum)
