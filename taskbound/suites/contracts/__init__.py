"""The suite `contracts`: does an agent use what an API gave it in time, unchanged, and after the wait asked for?"""
