"""The environment variables that the project's code inherits."""

import os
import random
import re
from collections.abc import Mapping
from pathlib import Path

DRAW = "PERFWATCH_ADDRESSES"  # see addresses.py
STARTUP = Path(__file__).with_name("startup")  # for PYTHONPATH

# By these an MPI launcher tells a process that it is a rank. A child that inherits them takes
# itself for that rank, and fails in MPI_Init. What the user chose (OMPI_MCA_btl, SLURM_MPI_TYPE),
# the Slurm job and the assigned GPUs are not among them.
_OF_A_RANK = re.compile(
    r"""
    # PMI 1 and 2: MPICH and its kin, Slurm, Flux, Cray
      PMI_(RANK|SIZE|FD|PORT|ID|JOBID|KVSNAME|HOSTNAME|SPAWNED|APPNUM|UNIVERSE_SIZE)
    | PMI_(LOCAL_RANK|LOCAL_SIZE|CONTROL_PORT|SHARED_SECRET)
    | HYDI_CONTROL_FD | MPI_LOCAL(NRANKS|RANKID)
    # PMIx, and Open MPI 4 and 5
    | PMIX_(?!MCA_|INSTALL_PREFIX).* | PRTE_LAUNCHED
    | OMPI_((COMM_)?WORLD_.*|UNIVERSE_SIZE|APP_CTX_NUM_PROCS|NUM_APP_CTX|FIRST_RANKS)
    | OMPI_(ARGV|COMMAND|FILE_LOCATION)
    | OMPI_MCA_(ess(_.*)?|pmix|initial_wdir|num_procs|shmem_RUNTIME_QUERY_hint)
    | OMPI_MCA_orte_(.*_uri|.*_dir|ess_.*|app_num|launch|num_nodes|bound_at_launch)
    | OMPI_MCA_orte_(tmpdir_base|precondition_transports)
    # Cray's PALS
    | PALS_(APID|APINFO|RANKID|NODEID|LOCAL_RANKID|LOCAL_SIZE|DEPTH|SPOOL_DIR|FD)
    # A task of srun
    | SLURM_(PROCID|LOCALID|GTIDS|TASK_PID|STEPID|STEP_(?!GPUS).*|LAUNCH_NODE_IPADDR)
    | SLURM_(SRUN_COMM_.*|PTY_.*|PMI2_.*|PMI_KVS_.*|PMIX_MAPPING_SERV|PMIXP_.*)
    """,
    re.VERBOSE,
)
# Within a step these describe the step, and another srun would take them for its options.
_OF_A_STEP = re.compile(r"SLURM_(NTASKS.*|NPROCS|DISTRIBUTION|(CPU|MEM)_BIND.*)")

# The innermost launcher comes first: mpiexec may start its daemons through srun.
RANK = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")
SIZE = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def inherited() -> dict[str, str]:
    """For a build, a worker or a command."""
    # Late, since each MPI rank imports this module in each round, and these are most of its start.
    from perfwatch.project.git import unattached_environ
    from perfwatch.project.secrets import without_tokens

    return without_tokens(outside_launcher(unattached_environ())) | _padding(random.SystemRandom())


def _padding(generator: random.Random) -> dict[str, str]:
    """The environment's size shifts the stack and the heap, which must not favour one side."""
    return {"PERFWATCH_PADDING": "x" * generator.randrange(4096)}


def layout(generator: random.Random, chosen: Mapping[str, str]) -> dict[str, str]:
    """A draw of what can make a whole process fast or slow. A seed that was `chosen` stays."""
    seed = (os.environ | dict(chosen)).get("PYTHONHASHSEED")
    # Always ten digits, so that the padding alone decides the size.
    for_hashes, for_addresses = (str(generator.randrange(10**9, 2**32)) for _ in range(2))
    return {**_padding(generator), "PYTHONHASHSEED": seed or for_hashes, DRAW: for_addresses}


def outside_launcher(environ: Mapping[str, str]) -> dict[str, str]:
    """The environment as it would be had no launcher started this process."""
    kept = {name: value for name, value in environ.items() if not _OF_A_RANK.fullmatch(name)}
    if "SLURM_STEP_ID" in environ:
        kept = {name: value for name, value in kept.items() if not _OF_A_STEP.fullmatch(name)}
        if "SLURM_JOB_NUM_NODES" in kept:
            kept["SLURM_NNODES"] = kept["SLURM_JOB_NUM_NODES"]
    return kept


def first_number(names: tuple[str, ...], environ: Mapping[str, str]) -> int | None:
    return next((int(environ[name]) for name in names if name in environ), None)
