"""With Weir serving weir.yaml: python3 example.py [URL]"""

import os
import sys

from weir import Weir, WeirError

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8081"
weir = Weir(url, os.environ.get("WEIR_TOKEN", ""))

sent = weir.check({"limit": "emails", "key": "alice", "cost": 20}, receipt=True)
print("emails left:", sent["remaining"])
if not weir.check({"limit": "emails", "key": "alice"})["allowed"]:
    print("the next is refused")

weir.refund(sent["receipt"])  # say that the mail server was down
print("after a refund:", weir.peek({"limit": "emails", "key": "alice"})["remaining"])
print("tokens left:", weir.charge({"limit": "tokens", "key": "alice", "cost": 1234})["remaining"])

export = weir.check({"limit": "exports", "key": "alice"}, lease=True)
if not weir.check({"limit": "exports", "key": "alice"}, lease=True)["allowed"]:
    print("a second export must wait")
lease = weir.renew(export["lease"])  # a long job does this every few seconds
if lease and weir.release(lease):
    print("the place is free again")

login = weir.begin_login("app", "alice", "192.0.2.1")
if login["verdict"] == "allow":  # only now may the app check the password
    if weir.finish_login(login["attempt"], "success"):
        print("signed in, with a device token")

try:
    weir.check({"limit": "typo", "key": "alice"})
except WeirError:
    print("a mistake is an error")
