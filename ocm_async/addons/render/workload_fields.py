"""The fields of a Deployment and a DaemonSet in Kubernetes 1.35, for `typed`.

An entry is a shape's name and its fields. A field is `name:type`, or `name` for a string. A `!`
after the name means that it is written even when it is empty. In a type, `*` means that a zero
differs from absence, `[]` is a list and `{}` a map. `+Shape` takes in the fields of another.
"""

FIELDS = """
Deployment = +Object spec:DeploymentSpec status:DeploymentStatus
DaemonSet = +Object spec:DaemonSetSpec status:DaemonSetStatus
Object = apiVersion kind metadata:Metadata
Metadata = name namespace generateName labels:{}str annotations:{}str finalizers:[]str
    ownerReferences:[]Owner uid resourceVersion selfLink generation:int creationTimestamp
    deletionTimestamp deletionGracePeriodSeconds:*int managedFields:[]any
Owner = apiVersion! kind! name! uid! controller:*bool blockOwnerDeletion:*bool

WorkloadSpec = selector!:*Selector template:PodTemplate minReadySeconds:int
    revisionHistoryLimit:*int
DeploymentSpec = +WorkloadSpec replicas:*int strategy:Strategy paused:bool
    progressDeadlineSeconds:*int
DaemonSetSpec = +WorkloadSpec updateStrategy:Strategy
Strategy = type rollingUpdate:*RollingUpdate
RollingUpdate = maxSurge:*intstr maxUnavailable:*intstr
WorkloadStatus = observedGeneration:int collisionCount:*int conditions:[]any
DeploymentStatus = +WorkloadStatus replicas:int updatedReplicas:int readyReplicas:int
    availableReplicas:int unavailableReplicas:int terminatingReplicas:*int
DaemonSetStatus = +WorkloadStatus desiredNumberScheduled!:int currentNumberScheduled!:int
    numberReady!:int numberMisscheduled!:int updatedNumberScheduled:int numberAvailable:int
    numberUnavailable:int

Selector = matchLabels:{}str matchExpressions:[]Requirement
Requirement = key! operator! values:[]str
Named = name!
Reference = name
OptionalReference = name optional:*bool
KeyReference = +OptionalReference key!

PodObject = +Object spec:Pod status:any
PodTemplate = metadata:Metadata spec:Pod
Pod = containers!:[]Container initContainers:[]Container ephemeralContainers:[]Ephemeral
    volumes:[]Volume imagePullSecrets:[]Reference restartPolicy
    terminationGracePeriodSeconds:*int activeDeadlineSeconds:*int readinessGates:[]ReadinessGate
    serviceAccountName serviceAccount automountServiceAccountToken:*bool
    securityContext:*PodSecurity runtimeClassName:*str os:*Named
    hostNetwork:bool hostPID:bool hostIPC:bool hostUsers:*bool shareProcessNamespace:*bool
    hostname hostnameOverride:*str subdomain setHostnameAsFQDN:*bool hostAliases:[]HostAlias
    dnsPolicy dnsConfig:*Dns enableServiceLinks:*bool
    nodeName nodeSelector:{}str affinity:*Affinity tolerations:[]Toleration schedulerName
    topologySpreadConstraints:[]Spread schedulingGates:[]Named workloadRef:*PodGroup
    priority:*int priorityClassName preemptionPolicy:*str
    resources:*Resources overhead:{}quantity resourceClaims:[]PodClaim
ReadinessGate = conditionType!
HostAlias = ip! hostnames:[]str
Dns = nameservers:[]str searches:[]str options:[]DnsOption
DnsOption = name value:*str
PodGroup = name! podGroup! podGroupReplicaKey
PodClaim = name! resourceClaimName:*str resourceClaimTemplateName:*str

Toleration = key operator value effect tolerationSeconds:*int
Spread = topologyKey! maxSkew!:int whenUnsatisfiable! labelSelector:*Selector minDomains:*int
    matchLabelKeys:[]str nodeAffinityPolicy:*str nodeTaintsPolicy:*str
Affinity = nodeAffinity:*NodeAffinity podAffinity:*PodAffinity podAntiAffinity:*PodAffinity
NodeAffinity = requiredDuringSchedulingIgnoredDuringExecution:*NodeTerms
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedNodeTerm
NodeTerms = nodeSelectorTerms!:[]NodeTerm
NodeTerm = matchExpressions:[]Requirement matchFields:[]Requirement
WeightedNodeTerm = weight!:int preference:NodeTerm
PodAffinity = requiredDuringSchedulingIgnoredDuringExecution:[]PodTerm
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodTerm
PodTerm = topologyKey! labelSelector:*Selector namespaceSelector:*Selector namespaces:[]str
    matchLabelKeys:[]str mismatchLabelKeys:[]str
WeightedPodTerm = weight!:int podAffinityTerm:PodTerm

Security = runAsUser:*int runAsGroup:*int runAsNonRoot:*bool seLinuxOptions:*SELinux
    seccompProfile:*Profile appArmorProfile:*Profile windowsOptions:*Windows
PodSecurity = +Security fsGroup:*int fsGroupChangePolicy:*str supplementalGroups:[]int
    supplementalGroupsPolicy:*str seLinuxChangePolicy:*str sysctls:[]Pair
ContainerSecurity = +Security privileged:*bool allowPrivilegeEscalation:*bool
    readOnlyRootFilesystem:*bool capabilities:*Capabilities procMount:*str
Capabilities = add:[]str drop:[]str
SELinux = user role type level
Profile = type! localhostProfile:*str
Windows = runAsUserName:*str hostProcess:*bool gmsaCredentialSpec:*str gmsaCredentialSpecName:*str
Pair = name! value!

Container = name! image imagePullPolicy command:[]str args:[]str workingDir ports:[]Port
    env:[]Env envFrom:[]EnvFrom volumeMounts:[]Mount volumeDevices:[]Device
    resources:Resources resizePolicy:[]Resize restartPolicy:*str restartPolicyRules:[]RestartRule
    startupProbe:*Probe livenessProbe:*Probe readinessProbe:*Probe lifecycle:*Lifecycle
    terminationMessagePath terminationMessagePolicy securityContext:*ContainerSecurity
    stdin:bool stdinOnce:bool tty:bool
Ephemeral = +Container targetContainerName
Port = containerPort!:int name protocol hostPort:int hostIP
Env = name! value valueFrom:*EnvSource
EnvSource = +PodField configMapKeyRef:*KeyReference secretKeyRef:*KeyReference fileKeyRef:*FileKey
EnvFrom = prefix configMapRef:*OptionalReference secretRef:*OptionalReference
PodField = fieldRef:*Field resourceFieldRef:*ResourceField
Field = fieldPath! apiVersion
ResourceField = resource! containerName divisor!:quantity
FileKey = volumeName! path! key! optional:*bool
Mount = name! mountPath! subPath subPathExpr readOnly:bool recursiveReadOnly:*str
    mountPropagation:*str
Device = name! devicePath!
Amounts = requests:{}quantity limits:{}quantity
Resources = +Amounts claims:[]Claim
Claim = name! request
Resize = resourceName! restartPolicy!
RestartRule = action exitCodes:*ExitCodes
ExitCodes = operator values:[]int
Action = exec:*Exec httpGet:*Http tcpSocket:*Tcp
Probe = +Action grpc:*Grpc initialDelaySeconds:int periodSeconds:int timeoutSeconds:int
    successThreshold:int failureThreshold:int terminationGracePeriodSeconds:*int
Lifecycle = postStart:*Handler preStop:*Handler stopSignal:*str
Handler = +Action sleep:*Sleep
Exec = command:[]str
Tcp = port!:intstr host
Http = +Tcp scheme path httpHeaders:[]Pair
Grpc = port!:int service!:*str
Sleep = seconds!:int

Volume = name! configMap:*ConfigMapVolume secret:*SecretVolume projected:*Projected
    downwardAPI:*DownwardVolume emptyDir:*EmptyDir hostPath:*HostPath image:*Image csi:*Csi
    persistentVolumeClaim:*ClaimVolume ephemeral:*EphemeralVolume nfs:*Nfs iscsi:*Iscsi fc:*Fc
    awsElasticBlockStore:*Ebs azureDisk:*AzureDisk azureFile:*AzureFile cephfs:*Ceph cinder:*Cinder
    flexVolume:*Flex flocker:*Flocker gcePersistentDisk:*Gce gitRepo:*Git glusterfs:*Gluster
    photonPersistentDisk:*Photon portworxVolume:*Portworx quobyte:*Quobyte rbd:*Rbd
    scaleIO:*ScaleIO storageos:*StorageOS vsphereVolume:*Vsphere
Keys = items:[]KeyPath optional:*bool
KeyPath = key! path! mode:*int
NamedKeys = +Keys name
ConfigMapVolume = +NamedKeys defaultMode:*int
SecretVolume = +Keys secretName defaultMode:*int
Downward = items:[]DownwardFile
DownwardFile = +PodField path! mode:*int
DownwardVolume = +Downward defaultMode:*int
Projected = sources!:[]Projection defaultMode:*int
Projection = configMap:*NamedKeys secret:*NamedKeys downwardAPI:*Downward
    serviceAccountToken:*Token clusterTrustBundle:*TrustBundle podCertificate:*PodCertificate
Token = path! audience expirationSeconds:*int
TrustBundle = path! name:*str signerName:*str labelSelector:*Selector optional:*bool
PodCertificate = signerName keyType keyPath certificateChainPath credentialBundlePath
    maxExpirationSeconds:*int userAnnotations:{}str
EmptyDir = medium sizeLimit:*quantity
HostPath = path! type:*str
Image = reference pullPolicy
Csi = driver! fsType:*str readOnly:*bool volumeAttributes:{}str nodePublishSecretRef:*Reference
ClaimVolume = claimName! readOnly:bool
EphemeralVolume = volumeClaimTemplate:*ClaimTemplate
ClaimTemplate = metadata:Metadata spec:ClaimSpec
ClaimSpec = accessModes:[]str resources:Amounts selector:*Selector storageClassName:*str
    volumeName volumeMode:*str volumeAttributesClassName:*str dataSource:*DataSource
    dataSourceRef:*DataSourceRef
DataSource = apiGroup!:*str kind! name!
DataSourceRef = +DataSource namespace:*str

Disk = fsType readOnly:bool
SecuredDisk = +Disk secretRef:*Reference
Nfs = server! path! readOnly:bool
Iscsi = +SecuredDisk targetPortal! portals:[]str iqn! lun!:int iscsiInterface initiatorName:*str
    chapAuthDiscovery:bool chapAuthSession:bool
Fc = +Disk targetWWNs:[]str wwids:[]str lun:*int
Ebs = +Disk volumeID! partition:int
AzureDisk = diskName! diskURI! kind:*str cachingMode:*str fsType:*str readOnly:*bool
AzureFile = shareName! secretName! readOnly:bool
Ceph = monitors!:[]str path user secretFile secretRef:*Reference readOnly:bool
Cinder = +SecuredDisk volumeID!
Flex = +SecuredDisk driver! options:{}str
Flocker = datasetName datasetUUID
Gce = +Disk pdName! partition:int
Git = repository! revision directory
Gluster = endpoints! path! readOnly:bool
Photon = pdID! fsType
Portworx = +Disk volumeID!
Quobyte = registry! volume! tenant user group readOnly:bool
Rbd = +SecuredDisk monitors!:[]str image! pool user keyring
ScaleIO = +Disk gateway! system! secretRef!:*Reference sslEnabled:bool protectionDomain
    storagePool storageMode volumeName
StorageOS = +SecuredDisk volumeName volumeNamespace
Vsphere = volumePath! fsType storagePolicyName storagePolicyID
"""
