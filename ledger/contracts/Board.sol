// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.37;

/// @title DAWN's bulletin board
/// @notice Ownerless and append-only. Entries are keyed by sender, so copying a hash gains nothing,
/// and are ordered by one counter, since the timestamps of blocks tie.
contract Board {
    /// @dev `order` is 0 where there is no entry.
    struct Entry {
        uint64 order;
        uint64 blockNumber;
        uint64 timestamp;
        uint64 count;
    }

    uint256 public constant VERSION = 2;

    uint64 private _next = 1;
    mapping(address => mapping(bytes32 => Entry)) private _models;
    mapping(address => mapping(bytes32 => Entry)) private _watermarks;
    mapping(address => mapping(bytes32 => bytes32)) private _watermarkModels;
    mapping(address => mapping(bytes32 => uint256)) private _totals;
    mapping(address => mapping(bytes32 => Entry)) private _verdicts;
    mapping(address => mapping(bytes32 => bytes32)) private _overturnedBy;

    event ModelCommitted(address indexed sender, bytes32 model);
    event WatermarksCommitted(address indexed sender, bytes32 model, bytes32 root, uint64 count);
    event VerdictRecorded(address indexed sender, bytes32 digest, bytes32 overturns);

    error EmptyCommitment();
    error NoWatermarks(bytes32 root);
    error AlreadyCommitted(address sender, bytes32 commitment);

    function commitModel(bytes32 model) external {
        _append(_models[msg.sender], model, 1);
        emit ModelCommitted(msg.sender, model);
    }

    /// @param root The RFC 9162 root of `count` leaves: an owner's watermarks, or a witness's draws.
    function commitWatermarks(bytes32 model, bytes32 root, uint64 count) external {
        if (model == 0) revert EmptyCommitment();
        if (count == 0) revert NoWatermarks(root);
        _append(_watermarks[msg.sender], root, count);
        _watermarkModels[msg.sender][root] = model;
        _totals[msg.sender][model] += count;
        emit WatermarksCommitted(msg.sender, model, root, count);
    }

    /// @param overturns The digest of the sender's verdict that this one sets aside, or 0.
    function recordVerdict(bytes32 digest, bytes32 overturns) public {
        _append(_verdicts[msg.sender], digest, 1);
        if (overturns != 0 && _overturnedBy[msg.sender][overturns] == 0) {
            _overturnedBy[msg.sender][overturns] = digest;
        }
        emit VerdictRecorded(msg.sender, digest, overturns);
    }

    /// @notice As `recordVerdict` for each pair in turn. It passes over those that are recorded already.
    function recordVerdicts(bytes32[2][] calldata verdicts) external {
        for (uint256 i = 0; i < verdicts.length; i++) {
            (bytes32 digest, bytes32 overturns) = (verdicts[i][0], verdicts[i][1]);
            if (_verdicts[msg.sender][digest].order == 0) recordVerdict(digest, overturns);
        }
    }

    function modelOf(address sender, bytes32 model) external view returns (Entry memory) {
        return _models[sender][model];
    }

    function watermarksOf(address sender, bytes32 root) external view returns (Entry memory, bytes32 model) {
        return (_watermarks[sender][root], _watermarkModels[sender][root]);
    }

    /// @notice How many watermarks the sender has ever committed for this model.
    function totalOf(address sender, bytes32 model) external view returns (uint256) {
        return _totals[sender][model];
    }

    function verdictOf(address sender, bytes32 digest) external view returns (Entry memory, bytes32 overturnedBy) {
        return (_verdicts[sender][digest], _overturnedBy[sender][digest]);
    }

    function _append(mapping(bytes32 => Entry) storage entries, bytes32 commitment, uint64 count) private {
        if (commitment == 0) revert EmptyCommitment();
        if (entries[commitment].order != 0) revert AlreadyCommitted(msg.sender, commitment);
        entries[commitment] = Entry(_next++, uint64(block.number), uint64(block.timestamp), count);
    }
}
