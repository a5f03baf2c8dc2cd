-- The health of reseat's four kinds. Argo CD sets `obj`, and by default opens no string library.

---@class Condition
---@field type string
---@field status string
---@field reason string?
---@field message string?

---@class Status
---@field observedGeneration integer?
---@field phase string?
---@field planId string?
---@field conditions Condition[]?

---@class Object
---@field kind string
---@field metadata { generation: integer }
---@field spec { suspend: boolean? }
---@field status Status?

---@alias Health { status: string, message: string }

---@type Object
local object = obj
---@type Status
local status = object.status or {}

---@param wanted string
---@return Condition
local function condition(wanted)
  for _, candidate in ipairs(status.conditions or {}) do
    if candidate.type == wanted then
      return candidate
    end
  end
  return { type = wanted, status = "Unknown" }
end

---@param verdict string
---@param message string?
---@return Health
local function health(verdict, message)
  return { status = verdict, message = message or "" }
end

---@return Health
local function policy_health()
  local ready = condition("Ready")
  if condition("Stalled").status == "True" then
    return health("Degraded", ready.message)
  elseif object.spec.suspend or ready.reason == "Paused" then
    return health("Suspended", ready.message)
  elseif ready.status == "True" then
    return health("Healthy", ready.message)
  elseif ready.status == "False" and ready.reason ~= "WebhookPending" then
    return health("Degraded", ready.message)
  end
  return health("Progressing", ready.message)
end

---@return Health
local function run_health()
  local message = condition("Complete").message
  -- A run is cancelled on purpose, and must not hold up the syncs after it.
  if status.phase == "Succeeded" or status.phase == "Cancelled" then
    return health("Healthy", message)
  elseif status.phase == "Failed" then
    return health("Degraded", message)
  elseif status.phase == "AwaitingApproval" then
    return health("Suspended", "Set spec.approvedPlan to " .. (status.planId or "status.planId") .. " to approve")
  end
  return health("Progressing", message)
end

if status.observedGeneration ~= object.metadata.generation then
  return health("Progressing", "Waiting for the reseat operator")
elseif object.kind == "DeschedulingRun" or object.kind == "ClusterDeschedulingRun" then
  return run_health()
end
return policy_health()
