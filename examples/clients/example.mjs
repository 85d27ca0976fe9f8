// With Weir serving weir.yaml: node example.mjs [URL]
import { Weir, WeirError } from "./weir.mjs";

const weir = new Weir(process.argv[2], process.env.WEIR_TOKEN);
const email = { limit: "emails", key: "bob" };

const sent = await weir.check([{ ...email, cost: 20 }], { receipt: true });
console.log(`emails left: ${sent.remaining}`);
if (!(await weir.check([email])).allowed) {
  console.log("the next is refused");
}

if (sent.receipt) {
  await weir.refund(sent.receipt); // say that the mail server was down
}
console.log(`after a refund: ${(await weir.peek([email])).remaining}`);
console.log(`tokens left: ${(await weir.charge([{ limit: "tokens", key: "bob", cost: 1234 }])).remaining}`);

const exports = [{ limit: "exports", key: "bob" }];
const job = await weir.check(exports, { lease: true });
if (!(await weir.check(exports, { lease: true })).allowed) {
  console.log("a second export must wait");
}
const lease = job.lease && (await weir.renew(job.lease)); // a long job does this every few seconds
if (lease && (await weir.release(lease))) {
  console.log("the place is free again");
}

const login = await weir.beginLogin({ login: "app", account: "bob", address: "192.0.2.1" });
// Only after "allow" may the app check the password.
if (login.verdict === "allow" && (await weir.finishLogin(login.attempt, "success"))) {
  console.log("signed in, with a device token");
}

try {
  await weir.check([{ limit: "typo", key: "bob" }]);
} catch (error) {
  if (!(error instanceof WeirError)) throw error;
  console.log("a mistake is an error");
}
