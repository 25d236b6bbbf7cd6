-- Arguments: a file with one request body on each line, a text that every answer must hold, and a token.
local requests, turn, expected = {}, 0, nil
local threads = {}
wrong = 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  expected = args[2]
  local headers = { ["Content-Type"] = "application/json" }
  if args[3] then headers["Authorization"] = "Bearer " .. args[3] end
  for body in io.lines(args[1]) do table.insert(requests, wrk.format("POST", nil, headers, body)) end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers, body)
  if status >= 300 or not body:find(expected, 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local bad = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do bad = bad + thread:get("wrong") end
  print(string.format('{"requests":%d,"perSecond":%f,"p50":%f,"p99":%f,"wrong":%d}', summary.requests,
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000, bad))
end
