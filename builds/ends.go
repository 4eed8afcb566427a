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
		return l.revocationEnds(ctx, current.Service(s.Service), s.Revocation())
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

func (l Log) revocationEnds(ctx context.Context, service *proto.Service, r *proto.Revocation) ([]Entry, error) {
	filter := url.Values{"service": {r.Service}, "inForce": {"true"}, "subject": {r.Subject}}
	named, err := l.entries(ctx, filter, 0)
	if index, ok := proto.EntryIndex(r.Subject); ok {
		named, err = l.entryAt(ctx, index)
	}
	revoker := service.Key(r.Signer)
	return slices.DeleteFunc(named, func(e Entry) bool {
		approves := e.InForce && e.Service == r.Service && e.Kind != proto.KindFloor && e.Kind.Role() == revoker.GetRole()
		return !approves || e.Kind == proto.KindBuild && service.Key(e.Signer).GetOrganisation() != revoker.Organisation
	}), err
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
