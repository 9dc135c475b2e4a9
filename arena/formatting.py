"""Money, time and an agent's account, in words."""

import math

from arena.store.accounts import Account


def dollars(amount: float) -> str:
    """In cents, or with three significant digits where cents would say too little."""
    if amount >= 1 or amount < 1e-9:
        return f"${abs(amount):,.2f}"
    whole, _, digits = f"{amount:.{2 - math.floor(math.log10(amount))}f}".partition(".")
    return f"${whole}.{digits.rstrip('0'):0<2}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def describe_account(account: Account) -> list[str]:
    """Its retries, tokens and cost. What is zero is left out."""
    parts = []
    if retries := sum(account.retries.values()):
        causes = sorted(account.retries.items(), key=lambda pair: -pair[1])
        listed = ", ".join(f"{count:,} {cause}" for cause, count in causes)
        parts.append(f"{retries:,} {'retry' if retries == 1 else 'retries'} ({listed})")
    if tokens := account.input_tokens + account.output_tokens:
        thinking = account.reasoning_tokens
        parts.append(f"{tokens:,.0f} tokens{f' ({thinking:,.0f} reasoning)' if thinking else ''}")
    if account.at_risk is None:
        parts.append(f"at least {dollars(account.cost)}" if account.cost else "cost unknown")
    elif account.at_risk:
        parts.append(f"{dollars(account.cost)} to {dollars(account.cost + account.at_risk)}")
    elif account.cost:
        parts.append(dollars(account.cost))
    return parts


def figure(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:.2f}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{figure(low)} to {figure(high)}"
