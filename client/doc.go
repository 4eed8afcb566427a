// Package client is what a device runs to refuse any node that a Muster log does
// not vouch for right now.
//
// Most programs need only a [Policy] and a [Transport], which attests each node
// before it sends a request. Those that get evidence some other way give it to a
// [Verifier], which does no I/O and takes the time as a parameter.
//
// Each method of a Verifier answers a different question, and has its own type of
// verdict so that one is never taken for another:
//
//	VerifyNode, VerifyReport   may I talk to this node?
//	VerifyLaunch               is this image approved? (I checked the report myself.)
//	VerifyMachine              is this hardware admitted? (Likewise.)
//	VerifyGPUs                 do these GPUs run approved firmware?
//
// A verdict exists only for what passed. Otherwise the error is a *[Refusal]
// with every reason. Nothing may rely on a verdict after its ValidUntil.
package client
