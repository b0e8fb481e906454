"""Acting on running agents: stages and decisions that know no provider and no terminal."""
