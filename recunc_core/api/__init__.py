"""The one way in, for Python, the command line and the pages. All writing starts here.

What `recunc_core` exports is public. The other names are for the project's own surfaces.
"""

from recunc_core.api.campaigns import campaign_data, export
from recunc_core.api.checking import check, compare, track_record
from recunc_core.api.choices import horizons_of, obstacle_to
from recunc_core.api.destinations import Destination
from recunc_core.api.exploring import Explorer, explore, open_run
from recunc_core.api.forgetting import forget
from recunc_core.api.id_lists import date_of, read_id_list
from recunc_core.api.loading import Data, load, undo
from recunc_core.api.mailing import describe_mailing, forecast_of, method_of, send_mailing
from recunc_core.api.papers import reproduce
from recunc_core.api.profiles import NewUsers
from recunc_core.api.record import update_track_record
from recunc_core.api.result import Result
from recunc_core.api.running import run, split, split_frames, tune, with_own_files
from recunc_core.calibration.buyers import STATUSES
from recunc_core.data.interactions import Interactions
from recunc_core.data.windows import (
    ROLLING,
    USUAL_WINDOWS,
    Rolling,
    duration_of,
    iso,
    spelled,
    spelled_days,
    time_of,
)
from recunc_core.evaluation.forecast import WindowRecord
from recunc_core.evaluation.metrics import AP_LABELS, LONGEST_LIST, USUAL_K, APVariant
from recunc_core.evaluation.reranking import APPETITES
from recunc_core.jobs.presets import missing_methods, queue_demo
from recunc_core.jobs.queue import cancel, find_job, forget_ended_jobs, list_jobs, submit
from recunc_core.jobs.requests import (
    ProfilesRequest,
    ReproduceRequest,
    Request,
    RunRequest,
    TuneRequest,
)
from recunc_core.jobs.state import Job
from recunc_core.models.registry import MODELS
from recunc_core.progress import Progress, Reporter
from recunc_core.reading.bundled import BUNDLED
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.reading.databases import database_url
from recunc_core.reading.limits import MAX_UPLOAD_MB
from recunc_core.reading.options import NO_COLUMN, ReadOptions, known_zones
from recunc_core.reading.scratch import scratch_folder
from recunc_core.reading.side_files import read_user_attributes
from recunc_core.reading.sources import Preview, existing_path, no_such_source, preview
from recunc_core.runs.executors import Device
from recunc_core.runs.methods import Configured
from recunc_core.runs.papers.comparison import judge_claims, our_results
from recunc_core.runs.papers.grids import BERNARDIS, PAPERS, Grid, counterpart
from recunc_core.runs.papers.published import published
from recunc_core.runs.planning import plan_rolling, plan_run, plan_split, plan_study, usual_model
from recunc_core.selection.guarantees import Cut, NoGuaranteeError
from recunc_core.selection.learn_then_test import ABSTAIN, Abstain
from recunc_core.selection.mailing_spec import OPTIONS, IdList, MailingSpec
from recunc_core.selection.rules import Rules, Worth
from recunc_core.serving.export import ExportOptions, Order, ordered_by_chance
from recunc_core.serving.files import (
    csv_bytes,
    require_not_input,
    require_target,
    write_file,
    write_table,
)
from recunc_core.serving.mailing import Mailing
from recunc_core.serving.record import CampaignRecord
from recunc_core.serving.search import ItemSearch, item_index
from recunc_core.serving.users import USER_KINDS
from recunc_core.specs import MOST_SEED, RunSpec, Sampling, SplitSpec
from recunc_core.store.campaigns import campaign_names, find_campaign, stored_campaign
from recunc_core.store.datasets import Dataset, list_datasets, named_dataset
from recunc_core.store.entries import PROJECT_ROOT, DamagedEntryError, Store
from recunc_core.store.growing import can_undo
from recunc_core.store.inventory import (
    REBUILDABLE,
    clear_rebuildable,
    delete_dataset,
    delete_entry,
    inventory,
)
from recunc_core.store.lists import lists_for
from recunc_core.store.logs import store_ids, stored_id_list, stored_ids
from recunc_core.store.runs import (
    RunRecord,
    comparable_records,
    find_record,
    finished_records,
    has_run,
    list_records,
)
from recunc_core.store.sent import Sent, read_track_record
from recunc_core.store.splits import given_protocols
from recunc_core.store.studies import TRIALS, read_study
from recunc_core.uncertainty.registry import ESTIMATORS
