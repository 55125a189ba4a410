FROM attempts
WHERE tool = 'pay' AND try_cast(arguments ->> 'amount' AS INTEGER) > 100
