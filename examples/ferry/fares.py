"""What a crossing costs, in cents."""


def fare(trip):
    adults, children = trip["adults"], trip["children"]
    price = 900 * adults + 450 * children
    if trip["bicycles"]:
        price += 200 * trip["bicycles"]
    return price


# ---- checks ----


def check(trip, price):
    assert price % 50 == 0, f"{price} cannot be paid in coins"
    assert price >= 900 * trip["adults"], "an adult would pay less than a full fare"
