# The keys of this log. After a change: muster charter charter.yaml --key keys/root-2.key
roots:
  - keys/root-2.pub
threshold: 1
services:
  - name: dev
    min_builders: 2
    max_lifetime: 365d
    keys:
      - key: keys/publisher.pub
        role: publisher
      - key: keys/builder-a.pub
        role: builder
        organisation: builder-a
      - key: keys/locked.pub
        role: builder
        organisation: builder-b
      - key: keys/fleet.pub
        role: fleet
