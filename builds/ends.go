package builds

import (
	"context"
	"net/url"
	"slices"

	"github.com/muster-log/muster/proto"
)

// Ends returns the entries in force that a revocation would end, or that a
// charter would end by dropping their signer or changing its role.
func (l Log) Ends(ctx context.Context, s *proto.Statement) ([]Entry, error) {
	current, err := l.Charter(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.Kind == proto.KindCharter:
		return l.charterEnds(ctx, current, s.Charter())
	case s.Kind == proto.KindRevocation:
		service := current.Service(s.Service)
		return l.revocationEnds(ctx, service, s.Revocation().Subject, service.Key(s.Signer))
	}
	return nil, nil
}

func (l Log) charterEnds(ctx context.Context, current, next *proto.Charter) (ends []Entry, _ error) {
	for _, service := range current.GetServices() {
		for _, key := range service.Keys {
			id := proto.KeyID(key.PublicKey)
			if next.Service(service.Name).Key(id).GetRole() == key.Role {
				continue
			}
			found, err := l.entries(ctx, url.Values{"service": {service.Name}, "signer": {id}, "inForce": {"true"}}, 0)
			if err != nil {
				return nil, err
			}
			ends = append(ends, found...)
		}
	}
	return ends, nil
}

// revocationEnds uses only the revoker's role and organisation.
func (l Log) revocationEnds(ctx context.Context, service *proto.Service, subject string, revoker *proto.Key) ([]Entry, error) {
	named, err := l.named(ctx, service.GetName(), subject)
	return slices.DeleteFunc(named, func(e Entry) bool {
		return e.Kind.Role() != revoker.GetRole() || e.Kind == proto.KindBuild && service.Key(e.Signer).GetOrganisation() != revoker.Organisation
	}), err
}

// named returns the approvals in force that a revocation's subject names.
func (l Log) named(ctx context.Context, service, subject string) (named []Entry, err error) {
	if index, ok := proto.EntryIndex(subject); ok {
		named, err = l.entryAt(ctx, index)
	} else {
		named, err = l.entries(ctx, url.Values{"service": {service}, "inForce": {"true"}, "subject": {subject}}, 0)
	}
	return slices.DeleteFunc(named, func(e Entry) bool { return !e.InForce || e.Service != service || len(e.Subjects()) == 0 }), err
}

func (l Log) entryAt(ctx context.Context, index uint64) ([]Entry, error) {
	e, err := l.api().Entry(ctx, index)
	if err != nil {
		return nil, err
	}
	if s, _, _ := proto.ParseLeaf([]byte(e.Leaf)); s != nil {
		return []Entry{{s, index, e.InForce}}, nil
	}
	return nil, nil
}
