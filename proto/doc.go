// Package proto holds the formats that logs, nodes and devices share.
//
// A leaf of the log is a statement or a seal. Both are JSON objects, and their
// members tell them apart:
//
//	{"payloadType":"application/vnd.in-toto+json","payload":"…","signatures":[…]}
//	{"seal":{"size":"42","root":"…","statusRoot":"…"}}
//
// A statement is a DSSE envelope around an in-toto Statement v1, whose predicate
// type is urn:muster:<kind>:v1 and whose predicate is one of [Charter], [Build],
// [Release], [Rim], [Floor], [Machine] and [Revocation]. A [Seal] commits to one
// bit for each earlier leaf, which says whether that entry is in force.
//
// The log, its auditors and devices all read leaves with [ParseStatement] and
// [ParseSeal]. They accept one spelling of each value and no unknown member, so
// that no two readers can see different things in the same bytes. Everything else
// is read with [Unmarshal], which skips members that it does not know.
//
// docs/protocol.md is the full specification.
package proto

//go:generate go -C .. run ./scripts/protogen
