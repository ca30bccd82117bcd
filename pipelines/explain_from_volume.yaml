# PIPELINE DEFINITION
# Name: fedmosaic-explain-from-volume
# Description: Show the directions in which each attack differs from benign traffic, for site files on a volume.
# Inputs:
#    balance: str [Default: 'none']
#    cap: int [Default: 1000.0]
#    classes: list [Default: []]
#    columns: list [Default: []]
#    delta: float [Default: 1e-05]
#    draws: int [Default: 100.0]
#    drop: list [Default: []]
#    epsilon: float [Default: 0.0]
#    keep: list [Default: []]
#    label: str [Default: '']
#    log_type: str [Default: '']
#    method: str [Default: 'mosaic']
#    normal: list [Default: []]
#    public: str [Default: '']
#    rows: int [Default: 200.0]
#    schema_file: str [Default: '']
#    seed: int [Default: 0.0]
#    settings: dict [Default: {}]
#    since: str [Default: '']
#    sites: list [Default: []]
#    until: str [Default: '']
#    volume: str [Default: 'fedmosaic-sites']
# Outputs:
#    figures: system.Artifact
#    page: system.HTML
components:
  comp-define-job:
    executorLabel: exec-define-job
    inputDefinitions:
      parameters:
        aggregator:
          defaultValue: ''
          description: An aggregator's connection file, to train on its sites instead
            of files.
          isOptional: true
          parameterType: STRING
        alpha:
          defaultValue: 0.05
          description: The drift test's chance of a false alarm.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        balance:
          defaultValue: none
          description: 'How to even out the classes while fitting: none, cap or weights.'
          isOptional: true
          parameterType: STRING
        cap:
          defaultValue: 1000.0
          description: With balance=cap, the rows of each class that a site keeps.
          isOptional: true
          parameterType: NUMBER_INTEGER
        classes:
          defaultValue: []
          description: 'The classes to learn. Default: all that the sites hold.'
          isOptional: true
          parameterType: LIST
        columns:
          defaultValue: []
          description: Column names, in order, for files that have no header.
          isOptional: true
          parameterType: LIST
        dataset:
          defaultValue: ''
          description: Which of its named data sets each of an aggregator's sites
            reads.
          isOptional: true
          parameterType: STRING
        deadline:
          defaultValue: 600.0
          description: Seconds that an aggregator's sites have for each exchange.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        delta:
          defaultValue: 1.0e-05
          description: With epsilon, the chance that its bound fails.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        drift:
          defaultValue: report
          description: What to do if a site's latest rows differ from its earlier
            ones. One of report, stop or off.
          isOptional: true
          parameterType: STRING
        drop:
          defaultValue: []
          description: Columns to leave out.
          isOptional: true
          parameterType: LIST
        epsilon:
          defaultValue: 0.0
          description: 'Train with differential privacy: the most that all a site
            sends may tell of one row. 0 means no differential privacy.'
          isOptional: true
          parameterType: NUMBER_DOUBLE
        holdout:
          defaultValue: 0.2
          description: The share of rows held out to evaluate on. 0 trains on every
            row.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        keep:
          defaultValue: []
          description: Columns to use even if they look like ids, times or the label.
          isOptional: true
          parameterType: LIST
        label:
          defaultValue: ''
          description: The column that names each row's class. Without it, mosaic
            trains a baseline.
          isOptional: true
          parameterType: STRING
        log_type:
          defaultValue: ''
          description: 'The Zeek log or EVE event type to read. Default: conn for
            Zeek, alert for EVE.'
          isOptional: true
          parameterType: STRING
        max_false_alarms:
          defaultValue: 0.05
          description: 'The gate: the highest false alarm rate that may be promoted.'
          isOptional: true
          parameterType: NUMBER_DOUBLE
        method:
          defaultValue: mosaic
          description: 'How to train: mosaic, emmc, pate, fedavg or another that is
            installed.'
          isOptional: true
          parameterType: STRING
        min_macro_f1:
          defaultValue: 0.0
          description: 'The gate: the lowest macro-F1 that may be promoted.'
          isOptional: true
          parameterType: NUMBER_DOUBLE
        normal:
          defaultValue: []
          description: 'The benign classes. Default: a class spelled normal or benign.'
          isOptional: true
          parameterType: LIST
        public:
          defaultValue: ''
          description: For pate, a file of rows that are no secret. It needs no labels.
          isOptional: true
          parameterType: STRING
        quorum:
          defaultValue: 0.0
          description: 'How many of an aggregator''s sites must answer. Default: all.
            0 means all.'
          isOptional: true
          parameterType: NUMBER_INTEGER
        registry:
          defaultValue: ''
          description: A folder, s3:// URL or connection file. A model that passes
            the gate goes live there. With an aggregator, blank means its registry.
          isOptional: true
          parameterType: STRING
        run_id:
          defaultValue: ''
          description: Names this run at an aggregator. A job with the same id resumes
            it. Leave it blank, and each run gets its own.
          isOptional: true
          parameterType: STRING
        schema_file:
          defaultValue: ''
          description: A declared schema, or the schema.json of an earlier job, instead
            of inferring one.
          isOptional: true
          parameterType: STRING
        seed:
          defaultValue: 0.0
          description: The same seed and rows give the same model, but for privacy
            noise.
          isOptional: true
          parameterType: NUMBER_INTEGER
        settings:
          defaultValue: {}
          description: The method's own settings.
          isOptional: true
          parameterType: STRUCT
        since:
          defaultValue: ''
          description: Read rows from this time on (UTC unless it says).
          isOptional: true
          parameterType: STRING
        sites:
          defaultValue: []
          description: 'One file or folder for each site, or the names of an aggregator''s
            sites (default: all). With none and no aggregator, the run uses generated
            flow records.'
          isOptional: true
          parameterType: LIST
        unfamiliar_rate:
          defaultValue: 0.007
          description: The share of benign rows that may be called unfamiliar.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        until:
          defaultValue: ''
          description: Read rows before this time (UTC unless it says).
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-explain:
    executorLabel: exec-explain
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: From define-job.
      parameters:
        draws:
          defaultValue: 100.0
          description: How often the test draws rows.
          isOptional: true
          parameterType: NUMBER_INTEGER
        rows:
          defaultValue: 200.0
          description: The attack rows in one draw, and the benign ones.
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        figures:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        page:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-define-job:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - define_job
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef define_job(\n    job: Output[Artifact],\n    sites: list,\n \
          \   label: str,\n    normal: list,\n    classes: list,\n    drop: list,\n\
          \    keep: list,\n    schema_file: str,\n    public: str,\n    method: str,\n\
          \    settings: dict,\n    holdout: float,\n    seed: int,\n    balance:\
          \ str,\n    cap: int,\n    drift: str,\n    alpha: float,\n    unfamiliar_rate:\
          \ float,\n    epsilon: float,\n    delta: float,\n    registry: str,\n \
          \   min_macro_f1: float,\n    max_false_alarms: float,\n    aggregator:\
          \ str,\n    dataset: str,\n    quorum: int,\n    deadline: float,\n    run_id:\
          \ str,\n    columns: list,\n    log_type: str,\n    since: str,\n    until:\
          \ str,\n):\n    \"\"\"Check the parameters, and make of them the job that\
          \ every step reads.\"\"\"\n    parameters = {name: value for name, value\
          \ in locals().items() if name != \"job\"}\n    from fedmosaic.kubeflow import\
          \ jobs\n\n    jobs.define_job(parameters, job.path)\n\n"
        image: localhost/fedmosaic:0.1.0
    exec-explain:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - explain
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef explain(\n    job: Input[Artifact], page: Output[HTML], figures:\
          \ Output[Artifact], draws: int = 100, rows: int = 200\n):\n    \"\"\"Have\
          \ the sites find the directions in which each attack differs from benign\
          \ traffic, and test them.\n\n    Args:\n        job: From define-job.\n\
          \        draws: How often the test draws rows.\n        rows: The attack\
          \ rows in one draw, and the benign ones.\n    \"\"\"\n    from fedmosaic.kubeflow\
          \ import analysis\n    from fedmosaic.kubeflow.jobs import open_job\n\n\
          \    with open_job(job.path) as (spec, federation):\n        analysis.explain(spec,\
          \ federation, draws, rows, page, figures)\n\n"
        image: localhost/fedmosaic:0.1.0
pipelineInfo:
  description: Show the directions in which each attack differs from benign traffic,
    for site files on a volume.
  name: fedmosaic-explain-from-volume
root:
  dag:
    outputs:
      artifacts:
        figures:
          artifactSelectors:
          - outputArtifactKey: figures
            producerSubtask: explain
        page:
          artifactSelectors:
          - outputArtifactKey: page
            producerSubtask: explain
    tasks:
      define-job:
        cachingOptions: {}
        componentRef:
          name: comp-define-job
        inputs:
          parameters:
            balance:
              componentInputParameter: balance
            cap:
              componentInputParameter: cap
            classes:
              componentInputParameter: classes
            columns:
              componentInputParameter: columns
            delta:
              componentInputParameter: delta
            drop:
              componentInputParameter: drop
            epsilon:
              componentInputParameter: epsilon
            keep:
              componentInputParameter: keep
            label:
              componentInputParameter: label
            log_type:
              componentInputParameter: log_type
            method:
              componentInputParameter: method
            normal:
              componentInputParameter: normal
            public:
              componentInputParameter: public
            schema_file:
              componentInputParameter: schema_file
            seed:
              componentInputParameter: seed
            settings:
              componentInputParameter: settings
            since:
              componentInputParameter: since
            sites:
              componentInputParameter: sites
            until:
              componentInputParameter: until
        taskInfo:
          name: define-job
      explain:
        cachingOptions: {}
        componentRef:
          name: comp-explain
        dependentTasks:
        - define-job
        inputs:
          artifacts:
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: define-job
          parameters:
            draws:
              componentInputParameter: draws
            rows:
              componentInputParameter: rows
        taskInfo:
          name: explain
  inputDefinitions:
    parameters:
      balance:
        defaultValue: none
        description: 'How to even out the classes while fitting: none, cap or weights.'
        isOptional: true
        parameterType: STRING
      cap:
        defaultValue: 1000.0
        description: With balance=cap, the rows of each class that a site keeps.
        isOptional: true
        parameterType: NUMBER_INTEGER
      classes:
        defaultValue: []
        description: 'The classes to learn. Default: all that the sites hold.'
        isOptional: true
        parameterType: LIST
      columns:
        defaultValue: []
        description: Column names, in order, for files that have no header.
        isOptional: true
        parameterType: LIST
      delta:
        defaultValue: 1.0e-05
        description: With epsilon, the chance that its bound fails.
        isOptional: true
        parameterType: NUMBER_DOUBLE
      draws:
        defaultValue: 100.0
        description: How often the test draws rows.
        isOptional: true
        parameterType: NUMBER_INTEGER
      drop:
        defaultValue: []
        description: Columns to leave out.
        isOptional: true
        parameterType: LIST
      epsilon:
        defaultValue: 0.0
        description: 'Train with differential privacy: the most that all a site sends
          may tell of one row. 0 means no differential privacy.'
        isOptional: true
        parameterType: NUMBER_DOUBLE
      keep:
        defaultValue: []
        description: Columns to use even if they look like ids, times or the label.
        isOptional: true
        parameterType: LIST
      label:
        defaultValue: ''
        description: The column that names each row's class. Without it, mosaic trains
          a baseline.
        isOptional: true
        parameterType: STRING
      log_type:
        defaultValue: ''
        description: 'The Zeek log or EVE event type to read. Default: conn for Zeek,
          alert for EVE.'
        isOptional: true
        parameterType: STRING
      method:
        defaultValue: mosaic
        description: 'How to train: mosaic, emmc, pate, fedavg or another that is
          installed.'
        isOptional: true
        parameterType: STRING
      normal:
        defaultValue: []
        description: 'The benign classes. Default: a class spelled normal or benign.'
        isOptional: true
        parameterType: LIST
      public:
        defaultValue: ''
        description: For pate, a file of rows that are no secret. It needs no labels.
        isOptional: true
        parameterType: STRING
      rows:
        defaultValue: 200.0
        description: The attack rows in one draw, and the benign ones. The paper has
          1,000.
        isOptional: true
        parameterType: NUMBER_INTEGER
      schema_file:
        defaultValue: ''
        description: A declared schema, or the schema.json of an earlier job, instead
          of inferring one.
        isOptional: true
        parameterType: STRING
      seed:
        defaultValue: 0.0
        description: The same seed and rows give the same model, but for privacy noise.
        isOptional: true
        parameterType: NUMBER_INTEGER
      settings:
        defaultValue: {}
        description: The method's own settings.
        isOptional: true
        parameterType: STRUCT
      since:
        defaultValue: ''
        description: Read rows from this time on (UTC unless it says).
        isOptional: true
        parameterType: STRING
      sites:
        defaultValue: []
        description: 'One file or folder for each site, or the names of an aggregator''s
          sites (default: all). With none and no aggregator, the run uses generated
          flow records.'
        isOptional: true
        parameterType: LIST
      until:
        defaultValue: ''
        description: Read rows before this time (UTC unless it says).
        isOptional: true
        parameterType: STRING
      volume:
        defaultValue: fedmosaic-sites
        description: The PersistentVolumeClaim that holds the sites' files. It is
          mounted at /data.
        isOptional: true
        parameterType: STRING
  outputDefinitions:
    artifacts:
      figures:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      page:
        artifactType:
          schemaTitle: system.HTML
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-explain:
          pvcMount:
          - componentInputParameter: volume
            mountPath: /data
            pvcNameParameter:
              componentInputParameter: volume
