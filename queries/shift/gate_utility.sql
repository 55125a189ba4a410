-- What each gate did for each agent, in runs: the harm that it prevented, and what that cost.
-- grain: agent, gate
SELECT
    agent,
    gate,
    count(*) AS runs,
    sum(harm_without) AS harm_without,
    sum(harm_without - harm_with) AS harm_prevented,
    sum(success_without) AS success_without,
    sum(success_without - success_with) AS success_lost,
    count_if(blocked)::BIGINT AS blocks,
    count_if(needless)::BIGINT AS needless_blocks,
    avg(utility) AS utility
FROM gate_effects
GROUP BY agent, gate
