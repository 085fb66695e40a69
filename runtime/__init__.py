"""Running a pipeline: roles, nodes, worker jobs, driving a learner, and the experiment folder."""
