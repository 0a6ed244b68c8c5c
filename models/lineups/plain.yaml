# Three agents with no persona, as in Du et al. They differ only in their sampling seeds.
personas:
  - id: agent-a
    name: Agent A
  - id: agent-b
    name: Agent B
  - id: agent-c
    name: Agent C
