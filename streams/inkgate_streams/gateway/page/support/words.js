// What the page says for each code of the contract.

/** @import { Action } from "./gateway.js" */

/** @type {Record<Action, { question: string, consequence: string, done: string }>} */
export const ACTIONS = {
  confirm: {
    question: "Confirm this signature of",
    consequence: "Do so only if other evidence shows that it is the customer's.",
    done: "Confirmed a signature of",
  },
  revoke: {
    question: "Revoke this signature of",
    consequence: "It will never be a reference again.",
    done: "Revoked a signature of",
  },
  reset: {
    question: "Reset",
    consequence:
      "All their signatures are dropped, and the next ones are trusted. Check their identity first.",
    done: "Reset",
  },
  erase: {
    question: "Erase",
    consequence: "All that is kept about this customer is deleted. This cannot be undone.",
    done: "Erased",
  },
};

/** Plain words for the contract's statuses, decisions, outcomes, reasons and notes. */
const WORDS = new Map(
  Object.entries({
    healthy: "Healthy",
    enrolling: "Still enrolling",
    drifted: "Signs differently now",
    struggling: "Has trouble signing",
    accept: "Accepted",
    reacquire: "Asked again",
    refer: "Referred to staff",
    applied: "Done",
    unchanged: "Nothing had to change",
    unknown_user: "Nothing is kept under this id",
    unknown_signature: "That signature is no longer kept",
    refused: "Refused",
    unfinished: "Never finished",
    abandoned: "Cleared and begun again",
    too_long: "Too long",
    empty: "The pad was blank",
    no_timing: "The pad gave no times",
    low_sample_rate: "The pad recorded too few points",
    gaps: "The pad missed parts of it",
    stray_touch: "Something else touched the pad",
    jolt: "The pen was jolted",
    too_simple: "Only a simple mark",
    low_quality: "Its score was too low",
    internal: "The gate failed to judge it",
    repeated: "Like the try before it",
    simple: "Easy to forge",
    turned: "Written at an angle",
    coarse: "From a coarse pad",
    copy: "A copy of an earlier signature",
    stale: "Arrived too late to be kept",
    untimed: "Judged by its form alone",
  }),
);

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {string} text */
export const sentence = (text) => capital(text).replace(/\.?$/, ".");
/** @param {string} code */
export const words = (code) => WORDS.get(code) ?? capital(code.replaceAll("_", " "));
