"""Made-up support tickets of a web shop: a task that anyone can judge."""

import random
from collections.abc import Iterator
from itertools import count

from streamal.messages import Example

GUIDELINES = """\
Which team should get this ticket?

billing: charges, invoices and vouchers
delivery: late, lost or misdirected parcels
returns: sending back or swapping an item
account: signing in and personal details
product: how an item works, or what it fits"""

_REQUESTS = {
    "billing": (
        "I was charged twice for the {item}, and both payments show on my card statement.",
        "the invoice for the {item} has the wrong tax on it. I need a corrected invoice.",
        "my voucher was accepted at checkout, but I was still charged the full price.",
        "my card payment was declined {when}, yet the money has left my bank.",
        "there is a fee on my invoice that I do not recognise. What was I charged for?",
        "can I split the payment for the {item} over two cards?",
    ),
    "delivery": (
        "the tracking page says that my parcel was delivered {when}, but nothing has arrived.",
        "the {item} was due {when}, and the tracking has not moved since it left the depot.",
        "the courier left my parcel at the wrong address, and nobody there answers the door.",
        "I will be away when the {item} arrives. Can the courier deliver it on another day?",
        "only one of my two parcels has arrived. Where is the one with the {item}?",
        "my parcel has been stuck at the depot for a week. When will it be delivered?",
    ),
    "returns": (
        "the {item} is not the colour that I expected, and I would like to send it back.",
        "I opened the box {when} and the {item} is cracked. Can I exchange it for a new one?",
        "I have lost the return label for the {item}. Could you send me another?",
        "I was given the {item} as a present and already have one. Can I return it?",
        "the {item} is too small, so I would like to exchange it for the next size up.",
        "I have changed my mind about the {item}. How long do I have to send it back?",
    ),
    "account": (
        "I cannot sign in, and the email to reset my password never comes.",
        "I have a new phone, so I no longer get the code that I need to sign in.",
        "please change the email on my account. I am about to lose the old one.",
        "my account was locked {when} after I mistyped the password a few times.",
        "I would like to close my account and have my personal details deleted.",
        "I seem to have two accounts under different emails. Can they be merged?",
    ),
    "product": (
        "is the {item} safe to use outdoors? The manual does not say.",
        "what are the exact dimensions of the {item}? I want to be sure that it fits.",
        "how do I clean the {item} without harming the material?",
        "I cannot follow step four of the manual for the {item}. Are there better instructions?",
        "what is the difference between this {item} and last year's model?",
        "what material is the {item} made of, and how much does it weigh?",
    ),
}
TEAMS = tuple(_REQUESTS)

_ITEMS = ("desk lamp", "backpack", "coffee grinder", "bike helmet", "kettle", "folding chair")
_TIMES = ("on Monday", "yesterday", "last Friday", "two days ago")
_OPENINGS = ("Hello, ", "Hi there, ", "Good morning, ", "Sorry to bother you, but ", "")
_ENDINGS = (
    "",
    " Thanks in advance.",
    " Could someone look into this today?",
    " This is the second time that I have written.",
    " I have been a customer for years and have never had to ask before.",
)


def generate(seed: int) -> Iterator[tuple[Example, str]]:
    """An endless stream of tickets, each with its team. Only the message tells which."""
    rng = random.Random(seed)
    for number in count(10_001):
        team, item = rng.choice(TEAMS), rng.choice(_ITEMS)
        request = rng.choice(_REQUESTS[team]).format(item=item, when=rng.choice(_TIMES))
        message = rng.choice(_OPENINGS) + request + rng.choice(_ENDINGS)
        ticket = {
            "id": f"ticket-{number}",
            "message": message[0].upper() + message[1:],
            "channel": rng.choice(("email", "chat", "web form")),
            "country": rng.choice(("Ireland", "Canada", "Kenya", "New Zealand")),
            "plan": rng.choice(("standard", "standard", "plus")),
            "last order": {
                "item": item,
                "total": rng.randrange(19, 140) + 0.95,
                "days ago": rng.randrange(3, 30),
            },
        }
        yield ticket, team
